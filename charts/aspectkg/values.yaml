# The Dockerfile's targets, which you build and push. Skaffold does both.
images:
  slim: aspectkg-slim:0.3.0
  cpu: aspectkg-cpu:0.3.0
  cuda: aspectkg-cuda:0.3.0
  pullPolicy: IfNotPresent
  pullSecrets: []

# Any ASPECTKG_* setting, by its name in lower case: `contact`, `image_model`, ...
settings: {}

secrets:
  # A Secret of your own, in place of the generated one. docs/deploying.md lists its keys.
  existing: ""
  # More lines for the key file, as `aspectkg keys add` writes them. They hold only hashes.
  apiKeys: []

gpu:
  enabled: false
  resource: nvidia.com/gpu
  runtimeClassName: ""
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

models:
  # A claim that holds the model cache. Without one, each embedding pod downloads its own.
  existingClaim: ""
  # The image was built with FETCH_MODELS=1.
  inImage: false
  offline: false

sources:
  # A claim with dumps or ZIM files too large to upload. Jobs name them under /sources.
  existingClaim: ""

# A role with `maxReplicas` is scaled on CPU or, for workers with `keda.enabled`, on its queue.
roles:
  gateway: {replicas: 2, cpu: 250m, memory: 256Mi, memoryLimit: 2Gi}
  crawler: {replicas: 1, cpu: 250m, memory: 256Mi, memoryLimit: 2Gi}
  embedding: {replicas: 1, cpu: "2", memory: 2Gi, memoryLimit: 8Gi}
  retrieval: {replicas: 1, cpu: 100m, memory: 256Mi, memoryLimit: 2Gi}
  kg: {replicas: 2, cpu: 250m, memory: 192Mi, memoryLimit: 1Gi}
  eal: {replicas: 1, cpu: 250m, memory: 640Mi, memoryLimit: 4Gi}
  enrichment: {replicas: 1, cpu: 100m, memory: 256Mi, memoryLimit: 4Gi}
  harvest-worker: {replicas: 1, cpu: 100m, memory: 192Mi, memoryLimit: 2Gi}
  embedding-worker: {replicas: 1, cpu: 100m, memory: 192Mi, memoryLimit: 1Gi}

keda:
  enabled: false

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # Most controllers need one that allows bodies of 96 MiB.
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the gateway. By default every pod and address: a key is needed anyway.
  gatewayFrom: []
  metricsFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
  kedaFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: keda}}
  # More egress rules for every role, such as to a proxy or a private wiki.
  extraEgress: []

refresh:
  enabled: false
  schedule: "0 3 * * 0"

backup:
  # With a claim, each run writes a folder there. Nothing deletes the old ones.
  existingClaim: ""
  schedule: "0 1 * * 0"

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: false
  rules: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboards: true
  labels: {}

storageClassName: ""

# With `external`, a store is not deployed. The network policy then lets out the port in its
# address, or `port` if that names none.
postgres:
  external: ""  # postgresql://user:password@host:5432/database, or `secret` if it is in yours
  port: 5432
  image: postgres:18
  size: 20Gi
  cpu: 250m
  memory: 512Mi
  memoryLimit: 4Gi
redis:
  external: ""  # redis://:password@host:6379/0, or `secret`
  port: 6379
  image: redis:8
  size: 1Gi
  cpu: 50m
  memory: 64Mi
  memoryLimit: 256Mi
qdrant:
  external: ""  # https://host:6333
  apiKey: ""
  port: 6333
  image: qdrant/qdrant:v1.21.0-unprivileged
  size: 20Gi
  cpu: 250m
  memory: 1Gi
  memoryLimit: 4Gi
objects:
  external: ""  # s3://bucket/prefix
  endpoint: ""
  region: us-east-1
  accessKey: ""
  secretKey: ""
  port: 443
  image: chrislusf/seaweedfs:4.18
  size: 200Gi
  cpu: 100m
  memory: 256Mi
  memoryLimit: 2Gi
