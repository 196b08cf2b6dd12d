image:
  # Your build of the Dockerfile. The default is one loaded onto the nodes; no registry has it.
  repository: localhost/wsh
  tag: ""     # default: the chart's appVersion
  digest: ""  # sha256:…, in place of the tag
  pullPolicy: IfNotPresent
  pullSecrets: []

project:
  # A volume source to mount at /project, such as {persistentVolumeClaim: {claimName: bank}}.
  # Empty: the image holds the project.
  volume: {}
  subPath: ""
  # The overlay: prod reads wsh.prod.yaml.
  environment: ""

# Keys of Secrets that exist before the release. The chart holds no secret and makes no Secret.
repository: {name: wsh, key: repository-url}  # a postgresql:// URL, given as WSH_REPOSITORY
digestKey: {name: wsh, key: digest-key}       # 32 characters or more, given as WSH_DIGEST_KEY
# More variables from Secrets, such as DWH_URL: {name: wsh, key: dwh-url}.
secretEnv: {}
# Secrets to mount, each at /secrets/NAME.
secretFiles: []

# Variables that are not secret, such as OTEL_EXPORTER_OTLP_ENDPOINT or DASK_URL.
env: {}
logLevel: info

# The files that sessions read and write. Every hub and worker mounts this claim, so it must be ReadWriteMany.
data:
  existingClaim: ""
  mountPath: /data

# /tmp holds the files of sorts and joins that outgrow memory. A pod that writes more is evicted.
tmpSizeLimit: 10Gi

# An existing account, for a cloud's workload identity. Its API token is never mounted.
serviceAccountName: ""
# Set these to null where the cluster assigns them.
runAsUser: 10001
runAsGroup: 10001

hub:
  replicas: 2
  # Processes in each pod; give each a core.
  processes: 1
  maxBodyMb: 4
  # The address in WSDLs. Default: the ingress's.
  publicUrl: ""
  # The networks of the proxies whose X-Forwarded-For is believed. Required with an ingress.
  trustedProxies: []
  # A kubernetes.io/tls Secret. With it the pods themselves serve HTTPS.
  tlsSecret: ""
  # How long a stopping pod goes on serving, while proxies learn that it is leaving.
  drainSeconds: 10
  # How long it then has to exit. Requests in flight take up to 20 seconds.
  stopSeconds: 30
  startupSeconds: 120
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 1Gi}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  # Node labels to spread pods over, each ScheduleAnyway or DoNotSchedule. Add topology.kubernetes.io/zone
  # only if every node has it: the scheduler does not spread over nodes that lack one of these labels.
  spread: {kubernetes.io/hostname: ScheduleAnyway}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

worker:
  replicas: 2
  # How long a stopping pod has to commit its streams and hand its runs over.
  stopSeconds: 60
  startupSeconds: 120
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 4Gi}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, cpuPercent: 70}
  disruptionBudget: {enabled: true, maxUnavailable: 1}
  spread: {kubernetes.io/hostname: ScheduleAnyway}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

# `wsh check` and `wsh migrate`, before each install and upgrade. It is placed on nodes as the workers are.
migration:
  enabled: true
  timeoutSeconds: 240
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  podAnnotations: {}
  podLabels: {}

service:
  type: ClusterIP
  port: 7333
  annotations: {}

# Publishes /wsh: the services and the console. /metrics and the probes stay inside the cluster.
ingress:
  enabled: false
  className: ""
  host: ""
  annotations: {}
  tls:
    enabled: true
    secretName: ""  # default: the release's full name, then -tls

networkPolicy:
  enabled: true
  # Whether the namespace's other pods may call the hub.
  sameNamespace: true
  # Who else may, as NetworkPolicy peers. Required with an ingress, a NodePort or a LoadBalancer.
  clients: []
  # Who may reach the hub and the workers for /metrics. Required with a ServiceMonitor.
  monitors: []
  # Egress rules. With any, only these and DNS are allowed; with none, the chart does not restrict egress.
  egress: []

# These need the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
  # How Prometheus verifies hub.tlsSecret's certificate. Required with it.
  tlsConfig: {}
prometheusRule:
  enabled: false
  labels: {}
