{{/* A template whose context is a dict takes `root`, the chart's context, and `role`: hub, worker or migration. */}}

{{/* Helm allows a release 53 characters, and the longest suffix has 10. Cutting a name could merge two releases. */}}
{{- define "wsh.fullname" -}}
{{- if or (contains "wsh" .Release.Name) (gt (len .Release.Name) 49) -}}
{{ .Release.Name }}
{{- else -}}
{{ .Release.Name }}-wsh
{{- end -}}
{{- end }}

{{- define "wsh.selector" -}}
app.kubernetes.io/name: wsh
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .role }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "wsh.labels" -}}
{{ include "wsh.selector" . }}
app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{/* Ends with the labels, so that a caller can add more. */}}
{{- define "wsh.metadata" -}}
name: {{ include "wsh.fullname" .root }}{{ with .role }}-{{ . }}{{ end }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- include "wsh.labels" . | nindent 2 }}
{{- end }}

{{- define "wsh.publicUrl" -}}
{{- if .Values.hub.publicUrl -}}
{{ .Values.hub.publicUrl }}
{{- else if .Values.ingress.enabled -}}
{{ ternary "https" "http" .Values.ingress.tls.enabled }}://{{ .Values.ingress.host }}
{{- end -}}
{{- end }}

{{- define "wsh.scheme" -}}
{{ if and (eq .role "hub") .root.Values.hub.tlsSecret }}https{{ else }}http{{ end }}
{{- end }}
