{{- $name := include "aspectkg.name" . }}
{{- range $role, $own := .Values.roles }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "aspectkg.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "aspectkg.selector" (list $ $role) | nindent 6 }}
{{- if and $own.maxReplicas $.Values.keda.enabled (hasSuffix "-worker" $role) }}
{{- if $.Values.redis.external }}
{{- fail "With an external Redis, write your own ScaledObject on its lists `harvest` and `embedding`." }}
{{- end }}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  {{- include "aspectkg.metadata" (list $ $role) | nindent 2 }}
spec:
  secretTargetRef:
    - {parameter: password, name: {{ include "aspectkg.secret" $ }}, key: redis-password}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "aspectkg.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}-{{ $role }}}
  minReplicaCount: {{ $own.replicas }}
  maxReplicaCount: {{ $own.maxReplicas }}
  triggers:
    - type: redis
      authenticationRef: {name: {{ $name }}-{{ $role }}}
      metadata:
        address: {{ $name }}-redis.{{ $.Release.Namespace }}:6379
        listName: {{ trimSuffix "-worker" $role }}
        listLength: "2"
{{- else if $own.maxReplicas }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "aspectkg.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-{{ $role }}}
  minReplicas: {{ $own.replicas }}
  maxReplicas: {{ $own.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
{{- end }}
{{- end }}
