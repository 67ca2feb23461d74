{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "aspectkg.metadata" (list $ "") | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ . }}
  {{- end }}
  tls:
    - hosts: [{{ required "Set ingress.host." .host | quote }}]
      secretName: {{ required "Set ingress.tlsSecret: API keys must not travel in clear." .tlsSecret }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "aspectkg.name" $ }}-gateway, port: {name: http}}
{{- end }}
{{- end }}
