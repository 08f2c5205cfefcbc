#!/usr/bin/env bash
# What it costs to declare too little memory: the same Jobs in four ways, on real pods, under a quota on memory.
# BENCH_WORKLOADS and BENCH_WAYS choose among those below.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

read -ra workloads <<<"${BENCH_WORKLOADS:-uniform nightly giant falling spread halves}"
read -ra ways <<<"${BENCH_WAYS:-declared largest doubling remembering}"
declared_mib=32
# The smallest quota that admits the giant's last retry.
quota_mib=$((32 * declared_mib))
parallelism=4
half_seconds=$(scaled 15 1)

# needs WORKLOAD: the memory that each task of one Job needs, as a JSON list of multiples of the declared size.
needs() {
  local tasks=16 need
  case $1 in
    uniform) tasks=24 need=5 ;;
    nightly) echo '[5]'; return ;;
    giant) need='if . == (count / 2 | floor) then 30 else 0.9 end' ;;
    falling) tasks=24 need='if . < count / 3 then 7 else 0.9 end' ;;
    # The quantiles of a log-normal distribution with median 4 and sigma 0.5, shuffled.
    spread) need='[2.4, 4.9, 1.6, 7.7, 3.6, 3.3, 2.7, 4.2, 3.8, 5.3, 10.2, 2.1, 5.9, 6.6, 4.5, 3.0][. % 16]' ;;
    halves) need='[0.9, 0.9, 15, 15, 15, 0.9, 0.9, 0.9, 0.9, 15, 15, 15, 0.9, 15, 15, 0.9][. % 16]' ;;
    *) die "no workload is named $1" ;;
  esac
  jq --null-input --compact-output "def count: $(scaled "$tasks" 2); [range(count) | $need]"
}

# write_job WORKLOAD WAY: WORKLOAD-WAY.job
write_job() {
  local managed_by=retrial.dev/controller annotations='{}' needs
  case $2 in
    declared | largest) managed_by=kubernetes.io/job-controller ;;
    doubling) annotations='{"retrial.dev/remember": "false"}' ;;
    remembering) [[ $1 != nightly ]] || annotations='{"retrial.dev/remember-as": "nightly"}' ;;
    *) die "no way is named $2" ;;
  esac
  needs=$(needs "$1")
  # The shell outlives the kill by a second, or else the runtime may not report OOMKilled.
  local script="shift \$JOB_COMPLETION_INDEX; sleep $half_seconds
    dd if=/dev/zero of=/dev/null bs=\${1}M count=1 || { sleep 1; exit 137; }; sleep $half_seconds"
  jq --arg way "$2" --arg managedBy "$managed_by" --argjson annotations "$annotations" --arg script "$script" \
    --argjson declared "$declared_mib" --argjson parallelism "$parallelism" '
    map(. * $declared | round) as $mib |
    # 8Mi is room for the shell and the page tables.
    {memory: "\(if $way == "largest" then ($mib | max) + 8 else $declared end)Mi"} as $size |
    {apiVersion: "batch/v1", kind: "Job", metadata: {generateName: "work-", $annotations}, spec: {
      $managedBy, $parallelism, completionMode: "Indexed", completions: length,
      # Just enough for doubling to reach the largest need. More would only add to the waits of the built-in controller.
      backoffLimitPerIndex: (max | log2 | ceil),
      template: {spec: {restartPolicy: "Never", containers: [{
        name: "main", image: "busybox:1.36", command: ["sh", "-c", $script, "sh", ($mib[] | tostring)],
        resources: {requests: $size, limits: $size}}]}}}}' <<<"$needs" >"$1-$2.job"
}

# run_job NAMESPACE FILE: creates the Job, and waits until it ends.
run_job() {
  local job conditions
  job=$(kubectl --namespace "$1" create --filename="$2" --output=name)
  # A watch, since polling for a dozen Jobs would take processor time from the cluster.
  while read -r conditions; do
    if [[ $conditions =~ Complete|Failed ]]; then kill $!; return; fi
  done < <(exec kubectl --namespace "$1" get "$job" --watch --output='jsonpath={.status.conditions[*].type}{"\n"}')
  die "lost the watch of $job in $1"
}

# run_in_turn WORKLOAD WAY...
run_in_turn() {
  local way job jobs=1
  [[ $1 != nightly ]] || jobs=$(scaled 7 2)
  for way in "${@:2}"; do
    for ((job = 0; job < jobs; job++)); do run_job "${spaces[$1-$way]}" "$1-$way.job"; done
  done
}

# report WORKLOAD WAY
report() {
  kubectl --namespace "${spaces[$1-$2]}" get jobs,pods --output=json |
    jq --raw-output --arg name "$1, $2" --argjson needs "$(needs "$1")" --argjson declared "$declared_mib" \
      --argjson seconds $((2 * half_seconds)) '
      def gib: if endswith("Gi") then rtrimstr("Gi") | tonumber else (rtrimstr("Mi") | tonumber) / 1024 end;
      def since($start): fromdate - ($start | fromdate);
      def rounded($scale): (. * $scale | round) / $scale;
      def total(each): map(each) | add // 0;

      [.items[] | select(.kind == "Job")] as $jobs |
      [.items[] | select(.kind == "Pod") | .status.containerStatuses[0].state.terminated as $ended | {
        reason: $ended.reason,
        start_up: (.metadata.creationTimestamp as $created | $ended.startedAt | since($created)),
        reserved: ((.spec.containers[0].resources.requests.memory | gib) * ($ended.finishedAt | since($ended.startedAt)))
      }] as $pods |
      ($jobs | total(.metadata.creationTimestamp as $created | .status.conditions[] |
        select(.type == "Complete" or .type == "Failed") | .lastTransitionTime | since($created))) as $took |
      ($pods | total(.reserved)) as $reserved |
      (($jobs | length) * ($needs | add) * $declared / 1024 * $seconds) as $needed |
      "\($name): \($jobs | total(.status.succeeded)) of \($jobs | total(.spec.completions)) succeed in \($took) s, " +
      "\($pods | map(select(.reason == "OOMKilled")) | length) kills in \($pods | length) pods, " +
      "\($reserved | round) GiB·s reserved, \($reserved / $needed | rounded(100)) times the need, " +
      "\($pods | total(.start_up) / length | rounded(10)) s to start a pod"'
}

for workload in "${workloads[@]}"; do
  for way in "${ways[@]}"; do write_job "$workload" "$way"; done
done

need_cluster ""
declare -A spaces
space=""
for workload in "${workloads[@]}"; do
  for way in "${ways[@]}"; do
    new_namespace space
    kubectl --namespace "$space" create quota memory --hard="requests.memory=${quota_mib}Mi" >/dev/null
    await "the quota" kubectl --namespace "$space" get quota memory --output='jsonpath={.status.used}'
    spaces[$workload-$way]=$space
  done
done
start_controller --lease-namespace "$space"

# The workloads run side by side, so that tasks can be long beside a pod's start-up. Their ways take turns, since a
# small node cannot start the pods of all at once. "declared" mostly waits, so it runs beside the other three.
lanes=()
for workload in "${workloads[@]}"; do
  in_turn=()
  for way in "${ways[@]}"; do
    if [[ $way == declared ]]; then
      run_in_turn "$workload" declared & lanes+=($!)
    else
      in_turn+=("$way")
    fi
  done
  run_in_turn "$workload" "${in_turn[@]}" & lanes+=($!)
  # Spreads out the first pods.
  sleep $((half_seconds / 2))
done
for lane in "${lanes[@]}"; do wait "$lane"; done
stop_controller

for workload in "${workloads[@]}"; do
  for way in "${ways[@]}"; do report "$workload" "$way"; done
done
