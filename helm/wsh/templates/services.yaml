{{- $hub := dict "root" . "role" "hub" }}
{{- $worker := dict "root" . "role" "worker" }}
{{- $scheme := include "wsh.scheme" $hub }}
apiVersion: v1
kind: Service
metadata:
  {{- include "wsh.metadata" $hub | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  {{- if ne .Values.service.type "ClusterIP" }}
  {{- /* Keeps callers' addresses, which rates, login limits and the network policy go by. */}}
  externalTrafficPolicy: Local
  {{- end }}
  selector:
    {{- include "wsh.selector" $hub | nindent 4 }}
  ports:
    - {name: {{ $scheme }}, appProtocol: {{ $scheme }}, port: {{ int .Values.service.port }}, targetPort: {{ $scheme }}}
---
# Lists the workers for Prometheus.
apiVersion: v1
kind: Service
metadata:
  {{- include "wsh.metadata" $worker | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "wsh.selector" $worker | nindent 4 }}
  ports:
    - {name: http, port: 7333, targetPort: http}
