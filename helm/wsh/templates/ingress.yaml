{{- if .Values.ingress.enabled }}
{{- $hub := dict "root" . "role" "hub" }}
{{- $ingress := .Values.ingress }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "wsh.metadata" $hub | nindent 2 }}
  {{- with $ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if $ingress.tls.enabled }}
  tls:
    - hosts: [{{ quote $ingress.host }}]
      secretName: {{ $ingress.tls.secretName | default (printf "%s-tls" (include "wsh.fullname" .)) | quote }}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /wsh
            pathType: Prefix
            backend:
              service:
                name: {{ include "wsh.fullname" . }}-hub
                port: {name: {{ include "wsh.scheme" $hub }}}
{{- end }}
