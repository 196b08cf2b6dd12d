{{- range $role := list "hub" "worker" }}
{{- $this := dict "root" $ "role" $role }}
{{- $budget := (get $.Values $role).disruptionBudget }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "wsh.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: {{ $budget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "wsh.selector" $this | nindent 6 }}
{{- end }}
{{- end }}
