{{- /* On a first install the hook runs before the release's objects exist, so it refers to none of them. */}}
{{- if .Values.migration.enabled }}
{{- $this := dict "root" . "role" "migration" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "wsh.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  activeDeadlineSeconds: {{ int .Values.migration.timeoutSeconds }}
  template:
    metadata:
      {{- include "wsh.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "wsh.pod" $this | nindent 6 }}
      restartPolicy: Never
      # A project that could not be served stops the release before the repository changes.
      initContainers:
        - name: check
          {{- include "wsh.container" $this | nindent 10 }}
          args: [check]
          terminationMessagePolicy: FallbackToLogsOnError
      containers:
        - name: migrate
          {{- include "wsh.container" $this | nindent 10 }}
          args: [migrate]
          terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
