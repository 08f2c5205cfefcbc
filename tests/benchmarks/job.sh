#!/usr/bin/env bash
# A large Indexed Job under each controller, with no limit on requests, on simulated nodes. See src/cluster/job.rs.
# The two take turns, and the median of three rounds counts.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

# The simulation writes only to pods/status.
writes() {
  kubectl get --raw /metrics |
    awk '/^apiserver_request_total\{/ && /resource="(pods|jobs|events)"/ && /verb="(POST|PUT|PATCH|DELETE|APPLY)"/ &&
      !(/resource="pods"/ && /subresource="status"/) { sum += $NF } END { print sum + 0 }'
}

server_seconds() { kubectl get --raw /metrics | awk '$1 == "process_cpu_seconds_total" { printf "%.0f", $2 }'; }

# run_job MANAGER FAILING: leaves its seconds in MANAGER.result.
run_job() {
  local space="" writes_before seconds_before seconds pods failures
  # Each gets a new cluster, so that none works among another's pods.
  need_cluster "--kube-api-qps 100000 --kube-api-burst 100000"
  new_namespace space
  [[ $1 != retrial ]] || start_controller --namespace "$space" --default-retry-delay 0s
  writes_before=$(writes) seconds_before=$(server_seconds)
  "${directly[@]}" "$helper" job "$space" "$1" "$2" >result
  [[ $1 != retrial ]] || stop_controller
  read -r seconds pods failures <result
  echo "$seconds" >"$1.result"
  echo "$2 failing, $1: $seconds s, $(($(writes) - writes_before)) writes for $pods pods and $failures failures," \
    "$(($(server_seconds) - seconds_before)) s of the API server's processor time"
}

for failing in none tenth; do
  for ((round = 0; round < $(scaled 3 1); round++)); do
    run_job built-in "$failing"
    run_job retrial "$failing"
    printf '%s\n' "$(ratio "$(<built-in.result)" "$(<retrial.result)")" >>"$failing.ratios"
  done
  echo "$failing failing, rate to the built-in controller's: $(median_line "$failing.ratios")"
done
