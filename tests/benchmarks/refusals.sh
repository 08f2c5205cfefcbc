#!/usr/bin/env bash
# How many creates a full quota refuses: of retrial's tasks, then of as many Jobs under its controller and the built-in one.
# The API server does the counting, for the whole cluster, so the three take turns.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

need_cluster ""
tasks=$(scaled 200 6)
seconds=$(scaled 120 3)

refused() {
  kubectl get --raw /metrics |
    awk '/^apiserver_request_total\{/ && /code="403"/ && /dry_run=""/ && /resource="pods"/ && /verb="POST"/ {
      sum += $NF
    } END { print sum + 0 }'
}
refused_since() { (($(refused) > $1)) && echo yes; }

# A quota of no pods could never admit one, so this one is taken by a pod that no node wants.
full=""
new_namespace full
limit_pods "$full" 1
kubectl --namespace "$full" run holder --image=busybox:1.36 \
  --overrides='{"spec": {"nodeSelector": {"retrial.dev/no-such-node": "true"}}}' >/dev/null

write_tasks "$tasks"
before=$(refused)
start_run retrial "$full"; run=$!
await "retrial's first create" refused_since "$before"
sleep "$seconds"
interrupt_run retrial "$run"
echo "refused creates in $seconds s, retrial with $tasks tasks: $(($(refused) - before))"

# count_jobs WHO MANAGED_BY
count_jobs() {
  local job before count creating
  for ((job = 0; job < tasks; job++)); do
    echo "---
{apiVersion: batch/v1, kind: Job, metadata: {name: short-$job}, spec: {managedBy: $2, template: {spec: {
  restartPolicy: Never, containers: [{name: main, image: 'busybox:1.36', command: [sleep, '1']}]}}}}"
  done >jobs.yaml
  before=$(refused)
  kubectl --namespace "$full" create --filename=jobs.yaml >/dev/null & creating=$!
  await "the first create of $1" refused_since "$before"
  sleep "$seconds"
  count=$(($(refused) - before))
  wait "$creating"
  echo "refused creates in $seconds s, $1 with $tasks Jobs: $count"
  kubectl delete --raw "/apis/batch/v1/namespaces/$full/jobs?propagationPolicy=Background" >/dev/null
}

start_controller --namespace "$full"
count_jobs "retrial controller" retrial.dev/controller
stop_controller

count_jobs "the Job controller" kubernetes.io/job-controller
