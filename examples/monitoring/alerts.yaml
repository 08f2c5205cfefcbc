# Alerts for `retrial controller`. Name this file in Prometheus' `rule_files`.
#
# The label `namespace` is that of the Jobs where a metric has one, and otherwise that of the controller's pods.
groups:
  - name: retrial
    rules:
      # Each installation, and so each shard, has its own namespace. One whose pods have gone is remembered for a day.
      - alert: RetrialNoLeader
        expr: |
          (
            group by (namespace) (last_over_time(retrial_controller_leader[1d]) or up{job="retrial"})
            unless on (namespace) retrial_controller_leader == 1
          )
          or on () absent_over_time(retrial_controller_leader[1d])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No retrial controller leads in {{ or $labels.namespace "any namespace" }}, so its Jobs stand still.

      # Only the leader reports waits. The 2 minutes bridge a change of leader, which would restart the timer.
      - alert: RetrialJobsGetNoPod
        expr: |
          max by (namespace, reason) (max_over_time(retrial_jobs_waiting{reason=~"quota|denied|backoff"}[2m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Jobs in {{ $labels.namespace }} get no pod: {{ $labels.reason }}. Their Events say more."

      - alert: RetrialPodsDoNotStart
        expr: |
          max by (namespace, reason) (max_over_time(retrial_jobs_waiting{reason=~"unscheduled|podStuck"}[2m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Jobs in {{ $labels.namespace }} have only pods that do not start: {{ $labels.reason }}."

      - alert: RetrialNamespaceInBackoff
        expr: max by (namespace) (max_over_time(retrial_backoff_active[2m])) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods in {{ $labels.namespace }} keep failing to start, so they are created one at a time.

      # A series appears with its first fault, which `increase` does not see. The second half catches that one.
      - alert: RetrialStrategyFaults
        expr: |
          group by (namespace, kind) (
            increase(retrial_strategy_faults_total[15m]) > 0
            or (retrial_strategy_faults_total unless last_over_time(retrial_strategy_faults_total[1h] offset 15m))
          )
        labels: {severity: warning}
        annotations:
          summary: "A strategy in {{ $labels.namespace }} gave no usable answer: {{ $labels.kind }}."

      # Every replica loads the strategies. A standby that cannot would fail once it leads.
      - alert: RetrialStrategyNotLoaded
        expr: max by (namespace) (retrial_controller_strategies{state="unusable"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The controller in {{ $labels.namespace }} cannot load an ErrorStrategy. List them to see why.
