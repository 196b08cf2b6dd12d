# Every replica reports the same wsh_run* and wsh_workflow* figures, so the rules take their max.
# They group by namespace, so that deployments which share a Prometheus stay apart.
groups:
  - name: wsh.services
    rules:
      - alert: WshDown
        expr: count by (namespace) (wsh_repository_up offset 1h) unless count by (namespace) (wsh_repository_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No WSH process answers scrapes
          description: Check the pods and their logs.
      - alert: WshRepositoryUnreachable
        expr: min by (namespace) (wsh_repository_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A replica cannot read the repository
          description: Logins, schedules and run control need it. The replica's log has the cause.
      - alert: WshServiceFailing
        expr: |
          sum by (namespace, service) (rate(wsh_service_requests_total{outcome=~"internal|unavailable|timeout|unwritable"}[5m]))
            / sum by (namespace, service) (rate(wsh_service_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of calls to {{ $labels.service }} fail through no fault of the caller
          description: Search the log for "call failed" and "call timed out".
      - alert: WshServiceSlow
        expr: histogram_quantile(0.99, sum by (namespace, service, le) (rate(wsh_service_request_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One call in a hundred to {{ $labels.service }} takes over 2.5 s
          description: Check its databases, or add hubs.
  - name: wsh.streams
    rules:
      - alert: WshStreamDown
        expr: max by (namespace, workflow) (wsh_stream_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workflow }} runs on no worker"
          description: It is failing or has been stopped. `wsh runs` gives the cause.
      - alert: WshStreamBehind
        expr: max by (namespace, workflow, session) (wsh_stream_lag_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A message has waited over 5 minutes for {{ $labels.workflow }}
          description: Look for locks in the target database, or add workers.
      - alert: WshStreamStuck
        expr: |
          sum by (namespace, workflow) (wsh_stream_backlog_messages) > 0
            and sum by (namespace, workflow) (increase(wsh_stream_messages_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workflow }} has messages waiting and commits nothing"
          description: Look for locks in the target database, and at the worker's log.
      - alert: WshRejects
        expr: sum by (namespace, workflow) (increase(wsh_stream_rejects_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workflow }} has rejected messages"
          description: "`wsh rejects` lists and replays them."
      - alert: WshCommitsSlow
        expr: histogram_quantile(0.99, sum by (namespace, workflow, le) (rate(wsh_session_commit_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One commit in a hundred of {{ $labels.workflow }} takes over 5 s
          description: Check the target database's disks and locks.
  - name: wsh.runs
    rules:
      - alert: WshRunFailed
        expr: max by (namespace, workflow) (wsh_workflow_last_run_failed) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The last run of {{ $labels.workflow }} failed
          description: "`wsh logs` gives the cause. The alert ends with the next success."
      - alert: WshRunsWaiting
        expr: max by (namespace, workflow) (wsh_runs_waiting) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Runs of {{ $labels.workflow }} have been waiting for 15 minutes
          description: No worker has room. Add workers or raise max_runs.
