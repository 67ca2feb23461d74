{{- define "aspectkg.name" -}}
{{- ternary .Release.Name (printf "%s-aspectkg" .Release.Name) (contains "aspectkg" .Release.Name) | trunc 36 | trimSuffix "-" -}}
{{- end }}

{{- define "aspectkg.secret" -}}
{{- .Values.secrets.existing | default (include "aspectkg.name" .) -}}
{{- end }}

{{/* These take a list: the root, and a component's name. */}}
{{- define "aspectkg.selector" -}}
app.kubernetes.io/name: aspectkg
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "aspectkg.metadata" -}}
name: {{ include "aspectkg.name" (first .) }}{{ with last . }}-{{ . }}{{ end }}
labels:
  {{- include "aspectkg.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Takes the root, a variable's name and the secret's key. */}}
{{- define "aspectkg.fromSecret" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef: {name: {{ include "aspectkg.secret" (first .) }}, key: {{ last . }}, optional: {{ has (last .) (list "qdrant-api-key" "s3-access-key" "s3-secret-key") }}}
{{- end }}

{{/* Takes the root and a user's id. */}}
{{- define "aspectkg.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with (first .).Values.images.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: {{ last . }}
  runAsGroup: {{ last . }}
  fsGroup: {{ last . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Takes whether the root file system is read-only. */}}
{{- define "aspectkg.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: {{ . }}
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A pod that runs one command against the gateway. Takes the root and the arguments. */}}
{{- define "aspectkg.client" -}}
{{- $ := first . -}}
{{ include "aspectkg.pod" (list $ 10001) }}
restartPolicy: Never
containers:
  - name: client
    image: {{ $.Values.images.slim | quote }}
    imagePullPolicy: {{ $.Values.images.pullPolicy }}
    args: {{ concat (last .) (list "--url" (printf "http://%s-gateway:8000" (include "aspectkg.name" $))) | toJson }}
    env:
      {{- include "aspectkg.fromSecret" (list $ "ASPECTKG_API_KEY" "api-key") | nindent 6 }}
    resources:
      requests: {cpu: 10m, memory: 64Mi}
      limits: {memory: 256Mi}
    {{- include "aspectkg.container" true | nindent 4 }}
{{- end }}
