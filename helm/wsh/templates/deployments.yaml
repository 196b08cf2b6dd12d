{{- include "wsh.checks" . }}
{{- range $role := list "hub" "worker" }}
{{- $this := dict "root" $ "role" $role }}
{{- $own := get $.Values $role }}
{{- $scheme := include "wsh.scheme" $this }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "wsh.metadata" $this | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  minReadySeconds: 5
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "wsh.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "wsh.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "wsh.pod" $this | nindent 6 }}
      terminationGracePeriodSeconds: {{ add ($own.drainSeconds | default 0) $own.stopSeconds }}
      topologySpreadConstraints:
        {{- range $key, $rule := $own.spread }}
        - topologyKey: {{ $key }}
          maxSkew: 1
          whenUnsatisfiable: {{ $rule }}
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "wsh.selector" $this | nindent 14 }}
        {{- end }}
      containers:
        - name: {{ $role }}
          {{- include "wsh.container" $this | nindent 10 }}
          args:
            - serve
            - --role={{ $role }}
            - --host=0.0.0.0
            - --port=7333
            {{- if eq $role "hub" }}
            - --workers={{ int $own.processes }}
            - --drain={{ int $own.drainSeconds }}s
            - --max-body-mb={{ int $own.maxBodyMb }}
            {{- with include "wsh.publicUrl" $ }}
            - {{ printf "--public-url=%s" . | quote }}
            {{- end }}
            {{- range $own.trustedProxies }}
            - {{ printf "--trusted-proxy=%s" . | quote }}
            {{- end }}
            {{- if $own.tlsSecret }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
            {{- end }}
          ports:
            - {name: {{ $scheme }}, containerPort: 7333}
          startupProbe:
            httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div (add1 $own.startupSeconds) 2 }}
          livenessProbe:
            httpGet: {path: /healthz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 2
{{- end }}
