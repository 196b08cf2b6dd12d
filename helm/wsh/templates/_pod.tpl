{{/* What the hub's, the workers' and the migration's pods share. */}}

{{- define "wsh.podMetadata" -}}
{{- $own := get .root.Values .role -}}
labels:
  {{- include "wsh.labels" . | nindent 2 }}
  {{- with $own.podLabels }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with $own.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "wsh.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
{{- /* Variables named after the namespace's Services could fill a project's ${VAR}. */}}
enableServiceLinks: false
{{- with $values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with $values.runAsUser }}
  runAsUser: {{ int64 . }}
  {{- end }}
  {{- with $values.runAsGroup }}
  runAsGroup: {{ int64 . }}
  fsGroup: {{ int64 . }}
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
{{- $placed := ternary $values.hub $values.worker (eq .role "hub") }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $placed $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
volumes:
  - name: tmp
    emptyDir: {sizeLimit: {{ $values.tmpSizeLimit }}}
  {{- with $values.project.volume }}
  - name: project
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- if and $values.data.existingClaim (ne .role "migration") }}
  - name: data
    persistentVolumeClaim: {claimName: {{ quote $values.data.existingClaim }}}
  {{- end }}
  {{- if eq (include "wsh.scheme" .) "https" }}
  - name: tls
    secret: {secretName: {{ quote $values.hub.tlsSecret }}, defaultMode: 0440}
  {{- end }}
  {{- range $number, $name := $values.secretFiles }}
  - name: secret-{{ $number }}
    secret: {secretName: {{ quote $name }}, defaultMode: 0440}
  {{- end }}
{{- end }}

{{- define "wsh.container" -}}
{{- $values := .root.Values -}}
{{- $image := $values.image -}}
{{- if $image.digest }}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else }}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
workingDir: /project
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources:
  {{- toYaml (get $values .role).resources | nindent 2 }}
env:
  - name: WSH_REPOSITORY
    valueFrom: {secretKeyRef: {{ toJson $values.repository }}}
  - name: WSH_DIGEST_KEY
    valueFrom: {secretKeyRef: {{ toJson $values.digestKey }}}
  - name: WSH_LOG_LEVEL
    value: {{ $values.logLevel }}
  - name: WSH_LOOKUP_DIR
    value: {{ printf "%s/.wsh-lookups" (ternary $values.data.mountPath "/tmp" (not (empty $values.data.existingClaim))) | quote }}
  {{- with $values.project.environment }}
  - name: WSH_ENV
    value: {{ quote . }}
  {{- end }}
  {{- range $name, $reference := $values.secretEnv }}
  - name: {{ quote $name }}
    valueFrom: {secretKeyRef: {{ toJson $reference }}}
  {{- end }}
  {{- range $name, $value := $values.env }}
  {{- /* Kubernetes would expand $(NAME) and halve $$. */}}
  - name: {{ quote $name }}
    value: {{ replace "$" "$$" $value | quote }}
  {{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if $values.project.volume }}
  - name: project
    mountPath: /project
    readOnly: true
    {{- with $values.project.subPath }}
    subPath: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- if and $values.data.existingClaim (ne .role "migration") }}
  - {name: data, mountPath: {{ quote $values.data.mountPath }}}
  {{- end }}
  {{- if eq (include "wsh.scheme" .) "https" }}
  - {name: tls, mountPath: /tls, readOnly: true}
  {{- end }}
  {{- range $number, $name := $values.secretFiles }}
  - {name: secret-{{ $number }}, mountPath: /secrets/{{ $name }}, readOnly: true}
  {{- end }}
{{- end }}
