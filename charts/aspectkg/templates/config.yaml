{{- $name := include "aspectkg.name" . }}
{{- $endpoint := ternary .Values.objects.endpoint (printf "http://%s-objects:8333" $name) (ne .Values.objects.external "") }}
{{- $settings := dict "api_keys_file" "/keys/keys" }}
{{- $_ := set $settings "blob_url" (.Values.objects.external | default "s3://aspectkg/graph") }}
{{- $_ := set $settings "qdrant_url" (.Values.qdrant.external | default (printf "http://%s-qdrant:6333" $name)) }}
{{- range list "crawler" "embedding" "retrieval" "kg" "eal" "enrichment" }}
{{- $_ := set $settings (printf "%s_address" .) (printf "%s-%s:50051" $name .) }}
{{- end }}
{{- if .Values.sources.existingClaim }}
{{- $_ := set $settings "sources_folder" "/sources" }}
{{- end }}
{{- if or .Values.settings.tls_certificate .Values.settings.service_tls }}
{{- fail "The chart's probes speak no TLS, so its pods would never be ready. Use ingress.tlsSecret." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "aspectkg.metadata" (list . "") | nindent 2 }}
data:
  {{- range $key, $value := mergeOverwrite $settings .Values.settings }}
  {{- /* As JSON, since Helm would print a large number as 1e+08. */}}
  ASPECTKG_{{ upper $key }}: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
  AWS_REGION: {{ .Values.objects.region | quote }}
  {{- with $endpoint }}
  AWS_ENDPOINT_URL: {{ quote . }}
  AWS_ALLOW_HTTP: {{ hasPrefix "http:" . | quote }}
  {{- end }}
  {{- if .Values.models.offline }}
  HF_HUB_OFFLINE: "1"
  {{- end }}
