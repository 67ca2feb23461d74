apiVersion: skaffold/v4beta11
kind: Config
metadata: {name: aspectkg}
build:
  local: {useBuildkit: true}
  artifacts:
    - {image: aspectkg-slim, docker: {target: slim}}
    - {image: aspectkg-cpu, docker: {target: cpu}}
deploy:
  # The first start pulls large images and downloads models, and the other roles wait unready.
  statusCheckDeadlineSeconds: 1800
  tolerateFailuresUntilDeadline: true
  helm:
    releases:
      - name: aspectkg
        chartPath: charts/aspectkg
        namespace: aspectkg
        createNamespace: true
        setValueTemplates:
          images.slim: "{{.IMAGE_FULLY_QUALIFIED_aspectkg_slim}}"
          images.cpu: "{{.IMAGE_FULLY_QUALIFIED_aspectkg_cpu}}"
portForward:
  - {resourceType: service, resourceName: aspectkg-gateway, namespace: aspectkg, port: 8000}
profiles:
  - name: dev
    activation: [{command: dev}]
    patches:
      - op: add
        path: /deploy/helm/releases/0/setValues
        value: {roles.gateway.replicas: 1, roles.kg.replicas: 1, roles.embedding.cpu: 500m, objects.size: 10Gi}
  - name: gpu
    patches:
      - op: replace
        path: /build/artifacts/1
        value: {image: aspectkg-cuda, docker: {target: cuda}}
      - op: replace
        path: /deploy/helm/releases/0/setValueTemplates
        value:
          images.slim: "{{.IMAGE_FULLY_QUALIFIED_aspectkg_slim}}"
          images.cuda: "{{.IMAGE_FULLY_QUALIFIED_aspectkg_cuda}}"
          gpu.enabled: "true"
