global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: aspectkg
    authorization: {credentials_file: key}
    static_configs:
      - {targets: ["gateway:8000"], labels: {role: gateway}}
      - {targets: ["crawler:9090"], labels: {role: crawler}}
      - {targets: ["embedding:9090"], labels: {role: embedding}}
      - {targets: ["retrieval:9090"], labels: {role: retrieval}}
      - {targets: ["kg:9090"], labels: {role: kg}}
      - {targets: ["eal:9090"], labels: {role: eal}}
      - {targets: ["enrichment:9090"], labels: {role: enrichment}}
      - {targets: ["harvest-worker:9090"], labels: {role: harvest-worker}}
      - {targets: ["embedding-worker:9090"], labels: {role: embedding-worker}}
