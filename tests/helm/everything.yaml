# Every feature of the chart turned on.
image:
  repository: team/wsh
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
  pullSecrets: [pull]
project:
  volume: {persistentVolumeClaim: {claimName: projects}}
  subPath: bank
  environment: prod
secretEnv:
  DWH_URL: {name: warehouse, key: url}
secretFiles: [sftp.keys]
env:
  REPORT: totals$$(HOME).csv
logLevel: warning
data: {existingClaim: files}
serviceAccountName: loader
hub:
  processes: 2
  maxBodyMb: 8
  trustedProxies: [10.0.0.0/8, "fd00::/8"]
  tlsSecret: hub-tls
  drainSeconds: 5
  autoscaling: {enabled: true}
  disruptionBudget: {maxUnavailable: 25%}
  spread: {kubernetes.io/hostname: DoNotSchedule, topology.kubernetes.io/zone: ScheduleAnyway}
  podAnnotations: {team: data}
  podLabels: {tier: front}
worker:
  autoscaling: {enabled: true, maxReplicas: 4}
  nodeSelector: {pool: batch}
  tolerations: [{key: batch, operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}]
  priorityClassName: batch
migration:
  podAnnotations: {team: data}
  podLabels: {tier: setup}
service:
  type: LoadBalancer
  port: 443
  annotations: {team: data}
ingress:
  enabled: true
  className: edge
  host: wsh.example.com
  annotations: {team: data}
networkPolicy:
  sameNamespace: false
  clients: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: edge}}}]
  monitors: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{to: [{ipBlock: {cidr: 10.1.0.0/16}}], ports: [{port: 5432}]}]
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
  tlsConfig: {serverName: wsh.example.com}
prometheusRule:
  enabled: true
  labels: {release: prometheus}
