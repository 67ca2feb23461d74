{{- $name := include "aspectkg.name" . }}
{{- range $role, $own := .Values.roles }}
{{- $gateway := eq $role "gateway" }}
{{- $worker := hasSuffix "-worker" $role }}
{{- $models := eq $role "embedding" }}
{{- $gpu := and $models $.Values.gpu.enabled }}
{{- $cache := and $models (not $.Values.models.inImage) }}
{{- $sources := and $.Values.sources.existingClaim (ne $role "kg") (not $gateway) }}
{{- $http := ternary 8000 9090 $gateway }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "aspectkg.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if not $own.maxReplicas }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # As long as the startup probe. `kubectl rollout status` and Skaffold give up after it.
  progressDeadlineSeconds: 1800
  {{- if $gpu }}
  # A new pod can't start while the old one holds the only GPU.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels:
      {{- include "aspectkg.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "aspectkg.selector" (list $ $role) | nindent 8 }}
        aspectkg/tier: role
      annotations:
        checksum/settings: {{ list (include (print $.Template.BasePath "/config.yaml") $) $.Values.postgres.external $.Values.redis.external $.Values.qdrant.apiKey $.Values.objects.secretKey | toJson | sha256sum }}
    spec:
      {{- include "aspectkg.pod" (list $ 10001) | nindent 6 }}
      terminationGracePeriodSeconds: 50
      nodeSelector: {{ merge (dict) ($own.nodeSelector | default dict) (ternary $.Values.gpu.nodeSelector (dict) $gpu) | toJson }}
      tolerations: {{ concat ($own.tolerations | default list) (ternary $.Values.gpu.tolerations (list) $gpu) | default list | toJson }}
      {{- if and $gpu $.Values.gpu.runtimeClassName }}
      runtimeClassName: {{ $.Values.gpu.runtimeClassName }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "aspectkg.selector" (list $ $role) | nindent 14 }}
      containers:
        - name: {{ $role }}
          image: {{ get $.Values.images (ternary "cuda" (ternary "cpu" "slim" $models) $gpu) | quote }}
          imagePullPolicy: {{ $.Values.images.pullPolicy }}
          {{- if $gateway }}
          args: [run, gateway, --host, 0.0.0.0, --port, "8000", --grpc-port, "50051"]
          {{- else }}
          args: [run, {{ $role }}, --host, 0.0.0.0, --metrics-port, "9090"]
          {{- end }}
          envFrom:
            - configMapRef: {name: {{ $name }}}
          env:
            {{- include "aspectkg.fromSecret" (list $ "ASPECTKG_SERVICE_SECRET" "service-secret") | nindent 12 }}
            {{- if eq $role "kg" }}
            {{- include "aspectkg.fromSecret" (list $ "ASPECTKG_DATABASE_URL" "database-url") | nindent 12 }}
            {{- else }}
            {{- include "aspectkg.fromSecret" (list $ "AWS_ACCESS_KEY_ID" "s3-access-key") | nindent 12 }}
            {{- include "aspectkg.fromSecret" (list $ "AWS_SECRET_ACCESS_KEY" "s3-secret-key") | nindent 12 }}
            {{- end }}
            {{- if or $gateway $worker (eq $role "crawler") }}
            {{- include "aspectkg.fromSecret" (list $ "ASPECTKG_REDIS_URL" "redis-url") | nindent 12 }}
            {{- end }}
            {{- if eq $role "retrieval" }}
            {{- include "aspectkg.fromSecret" (list $ "ASPECTKG_QDRANT_API_KEY" "qdrant-api-key") | nindent 12 }}
            {{- end }}
            # Libraries would start a thread for every core of the node.
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
          ports:
            - {name: http, containerPort: {{ $http }}}
            {{- if not $worker }}
            - {name: grpc, containerPort: 50051}
            {{- end }}
          startupProbe:
            {{- if or $gateway $worker }}
            httpGet: {path: /healthz, port: http}
            {{- else }}
            grpc: {port: 50051}
            {{- end }}
            periodSeconds: 5
            timeoutSeconds: 5
            # Half an hour, to download the models or to wait for a migration.
            failureThreshold: 360
          readinessProbe:
            {{- if or $gateway $worker }}
            httpGet: {path: /readyz, port: http}
            {{- else }}
            grpc: {port: 50051}
            {{- end }}
            periodSeconds: 5
            timeoutSeconds: 5
          # Not the gRPC health, which follows the stores: a restart would not bring those back.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # Callers go on sending until they learn that the pod is leaving.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: {{ quote $own.cpu }}, memory: {{ $own.memory }}}
            limits:
              memory: {{ $own.memoryLimit }}
              {{- if $gpu }}
              {{ $.Values.gpu.resource }}: 1
              {{- end }}
          {{- include "aspectkg.container" true | nindent 10 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: keys, mountPath: /keys, readOnly: true}
            {{- if $cache }}
            - {name: models, mountPath: /models}
            {{- end }}
            {{- if $sources }}
            - {name: sources, mountPath: /sources, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: keys
          secret:
            secretName: {{ include "aspectkg.secret" $ }}
            items: [{key: keys, path: keys}]
        {{- if and $cache $.Values.models.existingClaim }}
        - {name: models, persistentVolumeClaim: {claimName: {{ $.Values.models.existingClaim }}}}
        {{- else if $cache }}
        - {name: models, emptyDir: {}}
        {{- end }}
        {{- if $sources }}
        - {name: sources, persistentVolumeClaim: {claimName: {{ $.Values.sources.existingClaim }}, readOnly: true}}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "aspectkg.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if not $gateway }}
  # Callers see every pod, and share their calls among them.
  clusterIP: None
  {{- end }}
  selector:
    {{- include "aspectkg.selector" (list $ $role) | nindent 4 }}
  ports:
    - {name: http, port: {{ $http }}}
    {{- if not $worker }}
    - {name: grpc, port: 50051, appProtocol: kubernetes.io/h2c}
    {{- end }}
{{- end }}
