{{- $policy := .Values.networkPolicy }}
{{- $monitors := $policy.monitors | default list }}
{{- $callers := concat ($policy.clients | default list) $monitors }}
{{- if $policy.sameNamespace }}
{{- $callers = append $callers (dict "podSelector" dict) }}
{{- end }}
{{- range $role, $peers := dict "hub" $callers "worker" $monitors "migration" list }}
{{- if and $policy.enabled (or (ne $role "migration") $.Values.migration.enabled) }}
{{- $this := dict "root" $ "role" $role }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "wsh.metadata" $this | nindent 2 }}
  {{- if eq $role "migration" }}
  # Made before the Job, which could not otherwise reach the repository from a namespace that denies egress.
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  {{- end }}
spec:
  podSelector:
    matchLabels:
      {{- include "wsh.selector" $this | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- /* A rule with no peers would admit everyone. */}}
  {{- with $peers }}
  ingress:
    - ports: [{port: 7333, protocol: TCP}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  {{- with $policy.egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
