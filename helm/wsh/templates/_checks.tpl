{{/* Refuses values that are each valid but do not work together, and secrets written as plain values. */}}
{{- define "wsh.checks" -}}
{{- $values := .Values -}}
{{- $policy := $values.networkPolicy -}}

{{- $own := dict "WSH_REPOSITORY" "repository" "WSH_DIGEST_KEY" "digestKey" "WSH_ENV" "project.environment" "WSH_LOG_LEVEL" "logLevel" }}
{{- range $name := concat (keys (default dict $values.env)) (keys (default dict $values.secretEnv)) }}
  {{- with get $own $name }}
    {{- fail (printf "the chart sets %s itself; use the value %s" $name .) }}
  {{- end }}
{{- end }}
{{- range $name, $value := $values.env }}
  {{- if hasKey (default dict $values.secretEnv) $name }}
    {{- fail (printf "env.%s is also in secretEnv; remove one" $name) }}
  {{- end }}
  {{- if or (regexMatch "(?i)(PASSWORD|PASSWD|SECRET|TOKEN|API_KEY)$" $name) (regexMatch "(?i)://[^/@]*:[^/@]+@|(password|pwd)=" $value) }}
    {{- fail (printf "env.%s looks like a secret, which Helm would store as text; put it in a Secret and name that in secretEnv" $name) }}
  {{- end }}
{{- end }}

{{- if and $values.project.subPath (not $values.project.volume) }}
  {{- fail "project.subPath needs project.volume; give both" }}
{{- end }}

{{- if $values.ingress.enabled }}
  {{- if not $values.ingress.host }}
    {{- fail "ingress.host is empty; give the name that callers use" }}
  {{- end }}
  {{- if not $values.hub.trustedProxies }}
    {{- fail "hub.trustedProxies is empty, so all callers would share the ingress's address and its limits; give the ingress controller's network" }}
  {{- end }}
{{- end }}

{{- if $policy.enabled }}
  {{- if and (or $values.ingress.enabled (ne $values.service.type "ClusterIP")) (not $policy.clients) }}
    {{- fail "networkPolicy.clients is empty, so callers from outside would be blocked; name the ingress controller or their network" }}
  {{- end }}
  {{- if and $values.serviceMonitor.enabled (not $policy.monitors) }}
    {{- fail "networkPolicy.monitors is empty, so Prometheus would be blocked; name its pods or namespace" }}
  {{- end }}
{{- end }}

{{- if and $values.serviceMonitor.enabled $values.hub.tlsSecret (not $values.serviceMonitor.tlsConfig) }}
  {{- fail "serviceMonitor.tlsConfig is empty, so Prometheus could not verify hub.tlsSecret; give its serverName and ca" }}
{{- end }}

{{- range $role := list "hub" "worker" }}
  {{- $deployment := get $values $role }}
  {{- if $deployment.autoscaling.enabled }}
    {{- if gt (int $deployment.autoscaling.minReplicas) (int $deployment.autoscaling.maxReplicas) }}
      {{- fail (printf "%s.autoscaling.minReplicas is above maxReplicas; lower it" $role) }}
    {{- end }}
    {{- if not (dig "requests" "cpu" "" $deployment.resources) }}
      {{- fail (printf "%s.autoscaling measures against %s.resources.requests.cpu; set it" $role $role) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
