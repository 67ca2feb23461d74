apiVersion: 1
providers:
  - {name: aspectkg, type: file, options: {path: /dashboards}}
