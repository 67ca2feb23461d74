{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $release := include "aspectkg.selector" (list . "") | fromYaml }}
{{- $roles := dict "matchLabels" (merge (dict "aspectkg/tier" "role") $release) }}
{{- $inside := dict "podSelector" (dict "matchLabels" $release) }}
{{- $dns := dict "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53 "protocol" "TCP")) }}
{{- $public := dict "ipBlock" (dict "cidr" "0.0.0.0/0" "except" (list "10.0.0.0/8" "172.16.0.0/12" "192.168.0.0/16" "169.254.0.0/16" "100.64.0.0/10")) }}
{{- $grpc := list (dict "port" 50051) }}
{{- $rules := dict }}
{{- $_ := set $rules "deny" (dict "podSelector" (dict "matchLabels" $release) "policyTypes" (list "Ingress" "Egress") "egress" (list $dns (dict "to" (list $inside)))) }}
{{- $out := $policy.extraEgress }}
{{- range list "postgres" "redis" "qdrant" "objects" }}
{{- $own := get $.Values . }}
{{- if $own.external }}
{{- $host := regexReplaceAll "^[^/]*//([^/]*@)?([^/?]*).*" ($own.endpoint | default $own.external) "${2}" }}
{{- $port := regexFind ":[0-9]+$" $host | trimPrefix ":" | default $own.port | int }}
{{- $out = append $out (dict "ports" (list (dict "port" $port))) }}
{{- end }}
{{- end }}
{{- $in := list (dict "from" (list (dict "podSelector" $roles)) "ports" $grpc) }}
{{- with $policy.metricsFrom }}
{{- $in = append $in (dict "from" . "ports" (list (dict "port" "http"))) }}
{{- end }}
{{- $_ := set $rules "roles" (dict "podSelector" $roles "policyTypes" (list "Ingress" "Egress") "ingress" $in "egress" $out) }}
{{- range $rule, $spec := $rules }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "aspectkg.metadata" (list $ $rule) | nindent 2 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "aspectkg.metadata" (list . "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ include "aspectkg.selector" (list . "gateway") | fromYaml | toJson }}
  ingress:
    - ports: [{port: 8000}, {port: 50051}]
      {{- with $policy.gatewayFrom }}
      from: {{ append . $inside | toJson }}
      {{- end }}
---
# The crawler reads the public web, and the embedding service fetches its models.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "aspectkg.metadata" (list . "web") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ toJson $release }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [crawler{{ if not .Values.models.offline }}, embedding{{ end }}]}
  policyTypes: [Egress]
  egress:
    - to: [{{ toJson $public }}]
      ports: [{port: 80}, {port: 443}]
{{- $users := dict "postgres" (list "kg") "qdrant" (list "retrieval") "redis" (list "gateway" "crawler" "harvest-worker" "embedding-worker") "objects" (without (keys .Values.roles | sortAlpha) "kg") }}
{{- range $store, $callers := $users }}
{{- if not (get $.Values $store).external }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "aspectkg.metadata" (list $ $store) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ include "aspectkg.selector" (list $ $store) | fromYaml | toJson }}
  ingress:
    - ports: [{port: store}]
      from:
        - podSelector:
            matchLabels: {{ toJson $release }}
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: {{ append $callers "backup" | toJson }}}
        {{- if and (eq $store "redis") $.Values.keda.enabled }}
        {{- toYaml $policy.kedaFrom | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
{{- end }}
