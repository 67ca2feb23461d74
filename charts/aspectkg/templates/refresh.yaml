{{- if .Values.refresh.enabled }}
{{- $_ := required "A refresh needs settings.contact." .Values.settings.contact }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "aspectkg.metadata" (list . "refresh") | nindent 2 }}
spec:
  schedule: {{ quote .Values.refresh.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels:
            {{- include "aspectkg.selector" (list . "refresh") | nindent 12 }}
        spec:
          {{- include "aspectkg.client" (list . (list "build" "--refresh")) | nindent 10 }}
{{- end }}
