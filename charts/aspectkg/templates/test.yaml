# A search goes through the gateway, the embedding service, kg and, once there are images, retrieval.
apiVersion: v1
kind: Pod
metadata:
  {{- include "aspectkg.metadata" (list . "test") | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "aspectkg.client" (list . (list "search" "a picture")) | nindent 2 }}
