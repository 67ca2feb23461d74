{{- $ports := dict "postgres" 5432 "redis" 6379 "qdrant" 6333 "objects" 8333 }}
{{- $users := dict "postgres" 999 "redis" 999 "qdrant" 1000 "objects" 1000 }}
{{- $folders := dict "postgres" "/var/lib/postgresql" "redis" "/data" "qdrant" "/qdrant/storage" "objects" "/data" }}
{{- range $store, $port := $ports }}
{{- $own := get $.Values $store }}
{{- if not $own.external }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "aspectkg.metadata" (list $ $store) | nindent 2 }}
spec:
  serviceName: {{ include "aspectkg.name" $ }}-{{ $store }}
  selector:
    matchLabels:
      {{- include "aspectkg.selector" (list $ $store) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "aspectkg.selector" (list $ $store) | nindent 8 }}
    spec:
      {{- include "aspectkg.pod" (list $ (get $users $store)) | nindent 6 }}
      containers:
        - name: {{ $store }}
          image: {{ quote $own.image }}
          {{- if eq $store "postgres" }}
          args: [-c, max_connections=300]
          env:
            - {name: POSTGRES_USER, value: aspectkg}
            {{- include "aspectkg.fromSecret" (list $ "POSTGRES_PASSWORD" "postgres-password") | nindent 12 }}
          {{- else if eq $store "redis" }}
          args: [redis-server, --requirepass, $(REDIS_PASSWORD), --maxmemory-policy, noeviction]
          env:
            {{- include "aspectkg.fromSecret" (list $ "REDIS_PASSWORD" "redis-password") | nindent 12 }}
          {{- else if eq $store "qdrant" }}
          env:
            - {name: QDRANT__TELEMETRY_DISABLED, value: "true"}
            - {name: QDRANT__STORAGE__SNAPSHOTS_PATH, value: /qdrant/storage/snapshots}
            {{- include "aspectkg.fromSecret" (list $ "QDRANT__SERVICE__API_KEY" "qdrant-api-key") | nindent 12 }}
          {{- else }}
          # Only the S3 port asks for a key, so the others stay on the pod's loopback.
          command: [weed, server, -dir=/data, -ip=127.0.0.1, -ip.bind=127.0.0.1, -master.peers=none,
                    -master.telemetry=false, -master.volumeSizeLimitMB=1024, -volume.max=0,
                    -s3, -s3.ip.bind=0.0.0.0, -s3.port.iceberg=0]
          env:
            {{- include "aspectkg.fromSecret" (list $ "AWS_ACCESS_KEY_ID" "s3-access-key") | nindent 12 }}
            {{- include "aspectkg.fromSecret" (list $ "AWS_SECRET_ACCESS_KEY" "s3-secret-key") | nindent 12 }}
          # It also makes the bucket.
          startupProbe:
            exec:
              command: [sh, -c, "echo s3.bucket.list | weed shell | grep aspectkg || { echo s3.bucket.create -name aspectkg | weed shell; false; }"]
            timeoutSeconds: 30
            failureThreshold: 30
          {{- end }}
          ports:
            - {name: store, containerPort: {{ $port }}}
          readinessProbe:
            tcpSocket: {port: {{ $port }}}
          resources:
            requests: {cpu: {{ quote $own.cpu }}, memory: {{ $own.memory }}}
            limits: {memory: {{ $own.memoryLimit }}}
          {{- include "aspectkg.container" false | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: {{ get $folders $store }}}
          {{- if eq $store "postgres" }}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        # Parallel queries can outgrow a container's 64 MB.
        - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
          {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $.Values.storageClassName }}
        storageClassName: {{ . }}
        {{- end }}
        resources:
          requests: {storage: {{ $own.size }}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "aspectkg.metadata" (list $ $store) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "aspectkg.selector" (list $ $store) | nindent 4 }}
  ports:
    - {name: store, port: {{ $port }}}
{{- end }}
{{- end }}
