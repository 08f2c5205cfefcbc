# For `promtool test rules`. Each series has one sample a minute.
rule_files: [../../../examples/monitoring/alerts.yaml]
tests:
  - name: a shard that has no leader, has vanished or never came up is named, though another leads
    interval: 1m
    input_series:
      - {series: 'retrial_controller_leader{namespace="sound", pod="a"}', values: 1+0x10 0+0x60}
      - {series: 'retrial_controller_leader{namespace="sound", pod="b"}', values: 0+0x12 1+0x60}
      - {series: 'retrial_controller_leader{namespace="standing-by", pod="a"}', values: 1+0x10 0+0x60}
      - {series: 'retrial_controller_leader{namespace="vanished", pod="a"}', values: 1+0x10 stale}
      - {series: 'up{job="retrial", namespace="crashing", pod="a"}', values: _x11 0+0x60}
      - {series: 'up{job="other", namespace="other"}', values: 0+0x60}
    alert_rule_test:
      - {eval_time: 15m, alertname: RetrialNoLeader}
      - eval_time: 60m
        alertname: RetrialNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, namespace: standing-by}
            exp_annotations: {summary: "No retrial controller leads in standing-by, so its Jobs stand still."}
          - exp_labels: {severity: critical, namespace: vanished}
            exp_annotations: {summary: "No retrial controller leads in vanished, so its Jobs stand still."}
          - exp_labels: {severity: critical, namespace: crashing}
            exp_annotations: {summary: "No retrial controller leads in crashing, so its Jobs stand still."}

  - name: a Prometheus that finds no controller says so
    interval: 1m
    alert_rule_test:
      - eval_time: 6m
        alertname: RetrialNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No retrial controller leads in any namespace, so its Jobs stand still."}

  - name: a long wait fires through a change of leader and ends with its series, and a short one or a delay does not
    interval: 1m
    input_series:
      - {series: 'retrial_jobs_waiting{namespace="lab", reason="quota", pod="a"}', values: 3+0x8 stale}
      - {series: 'retrial_jobs_waiting{namespace="lab", reason="quota", pod="b"}', values: _x10 3+0x20 stale}
      - {series: 'retrial_jobs_waiting{namespace="lab", reason="podStuck", pod="b"}', values: 1+0x40}
      - {series: 'retrial_jobs_waiting{namespace="lab", reason="retryDelay", pod="b"}', values: 1+0x40}
      - {series: 'retrial_jobs_waiting{namespace="brief", reason="denied", pod="a"}', values: 1+0x8 stale}
    alert_rule_test:
      - {eval_time: 14m, alertname: RetrialJobsGetNoPod}
      - eval_time: 16m
        alertname: RetrialJobsGetNoPod
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lab, reason: quota}
            exp_annotations: {summary: "Jobs in lab get no pod: quota. Their Events say more."}
      - {eval_time: 34m, alertname: RetrialJobsGetNoPod}
      - {eval_time: 29m, alertname: RetrialPodsDoNotStart}
      - eval_time: 31m
        alertname: RetrialPodsDoNotStart
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lab, reason: podStuck}
            exp_annotations: {summary: "Jobs in lab have only pods that do not start: podStuck."}

  - name: only a Backoff that lasts fires
    interval: 1m
    input_series:
      - {series: 'retrial_backoff_active{namespace="lab"}', values: 1+0x20 0+0x20}
      - {series: 'retrial_backoff_active{namespace="brief"}', values: 1+0x5 0+0x30}
    alert_rule_test:
      - eval_time: 16m
        alertname: RetrialNamespaceInBackoff
        exp_alerts:
          - exp_labels: {severity: warning, namespace: lab}
            exp_annotations: {summary: "Pods in lab keep failing to start, so they are created one at a time."}
      - {eval_time: 24m, alertname: RetrialNamespaceInBackoff}

  - name: the first fault fires and so does a later one, and a missed scrape does not
    interval: 1m
    input_series:
      - {series: 'retrial_strategy_faults_total{namespace="lab", kind="trap"}', values: _x10 1+0x20 stale 1+0x27 2+0x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: RetrialStrategyFaults}
      - eval_time: 10m
        alertname: RetrialStrategyFaults
        exp_alerts: &trap
          - exp_labels: {severity: warning, namespace: lab, kind: trap}
            exp_annotations: {summary: "A strategy in lab gave no usable answer: trap."}
      - {eval_time: 26m, alertname: RetrialStrategyFaults}
      - {eval_time: 46m, alertname: RetrialStrategyFaults}
      - {eval_time: 61m, alertname: RetrialStrategyFaults, exp_alerts: *trap}
      - {eval_time: 80m, alertname: RetrialStrategyFaults}

  - name: a strategy that stays unusable fires once for all replicas, and a slow load does not
    interval: 1m
    input_series:
      - {series: 'retrial_controller_strategies{namespace="one", state="unusable", pod="a"}', values: 1+0x20}
      - {series: 'retrial_controller_strategies{namespace="one", state="unusable", pod="b"}', values: 1+0x20}
      - {series: 'retrial_controller_strategies{namespace="two", state="unusable", pod="a"}', values: 1+0x10 0+0x10}
      - {series: 'retrial_controller_strategies{namespace="two", state="usable", pod="a"}', values: 5+0x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: RetrialStrategyNotLoaded
        exp_alerts:
          - exp_labels: {severity: warning, namespace: one}
            exp_annotations: {summary: The controller in one cannot load an ErrorStrategy. List them to see why.}
