{{- if not .Values.secrets.existing }}
{{- $name := include "aspectkg.name" . }}
{{- $stored := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- $own := dict }}
{{- range list "api-key" "metrics-key" "service-secret" "postgres-password" "redis-password" "qdrant-password" "objects-password" }}
{{- $_ := set $own . (get $stored . | b64dec | default (print (ternary "akg_" "" (hasSuffix "-key" .)) (randAlphaNum 40))) }}
{{- end }}
{{- $keys := list (printf "admin write %s" (get $own "api-key" | sha256sum)) (printf "metrics read %s" (get $own "metrics-key" | sha256sum)) }}
{{- $_ := set $own "keys" (concat $keys .Values.secrets.apiKeys | join "\n") }}
{{- $_ := set $own "database-url" (.Values.postgres.external | default (printf "postgresql://aspectkg:%s@%s-postgres:5432/aspectkg" (get $own "postgres-password") $name)) }}
{{- $_ := set $own "redis-url" (.Values.redis.external | default (printf "redis://:%s@%s-redis:6379/0" (get $own "redis-password") $name)) }}
{{- $_ := set $own "qdrant-api-key" (ternary .Values.qdrant.apiKey (get $own "qdrant-password") (ne .Values.qdrant.external "")) }}
{{- $_ := set $own "s3-access-key" (ternary .Values.objects.accessKey "aspectkg" (ne .Values.objects.external "")) }}
{{- $_ := set $own "s3-secret-key" (ternary .Values.objects.secretKey (get $own "objects-password") (ne .Values.objects.external "")) }}
{{- if has "secret" (list .Values.postgres.external .Values.redis.external) }}
{{- fail "`external: secret` needs secrets.existing." }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "aspectkg.metadata" (list . "") | nindent 2 }}
  annotations:
    # The stores' volumes outlive an uninstall, and would refuse new passwords.
    helm.sh/resource-policy: keep
data:
  {{- range $key, $value := $own }}
  {{- if $value }}
  {{ $key }}: {{ b64enc $value }}
  {{- end }}
  {{- end }}
{{- end }}
