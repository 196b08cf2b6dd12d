{{- $monitor := .Values.serviceMonitor }}
{{- if $monitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "wsh.metadata" (dict "root" .) | nindent 2 }}
    {{- with $monitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "wsh.selector" (dict "root" .) | nindent 6 }}
  endpoints:
    {{- /* The Operator adds a `service` label of its own, which would displace the metrics'. */}}
    - {port: http, path: /metrics, interval: {{ $monitor.interval }}, honorLabels: true}
    {{- if .Values.hub.tlsSecret }}
    - port: https
      scheme: https
      path: /metrics
      interval: {{ $monitor.interval }}
      honorLabels: true
      tlsConfig:
        {{- toYaml $monitor.tlsConfig | nindent 8 }}
    {{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "wsh.metadata" (dict "root" .) | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | required "the chart lacks files/alerts.yaml" | nindent 2 }}
{{- end }}
