{{- if .Values.monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "aspectkg.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  aspectkg.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "aspectkg.metadata" (list . "") | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "aspectkg.metadata" (list . "") | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "aspectkg.selector" (list . "") | nindent 6 }}
  endpoints:
    - port: http
      authorization:
        credentials: {name: {{ include "aspectkg.secret" . }}, key: metrics-key}
      relabelings:
        - {sourceLabels: [__meta_kubernetes_service_label_app_kubernetes_io_component], targetLabel: role}
        - {targetLabel: job, replacement: aspectkg}
{{- end }}
