#!/usr/bin/env bash
# A large Indexed Job under each controller, with no limit on requests, on simulated nodes. See src/cluster/job.rs.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

# The simulation writes only to pods/status.
writes() {
  kubectl get --raw /metrics |
    awk '/^apiserver_request_total\{/ && /resource="(pods|jobs|events)"/ && /verb="(POST|PUT|PATCH|DELETE|APPLY)"/ &&
      !(/resource="pods"/ && /subresource="status"/) { sum += $NF } END { print sum + 0 }'
}

for failing in none tenth; do
  for manager in built-in retrial; do
    # Each gets a new cluster, so that none works among another's pods.
    need_cluster "--kube-api-qps 100000 --kube-api-burst 100000"
    space=""
    new_namespace space
    [[ $manager != retrial ]] || start_controller --namespace "$space" --default-retry-delay 0s
    before=$(writes)
    "${directly[@]}" "$helper" job "$space" "$manager" "$failing" >"$manager.result"
    [[ $manager != retrial ]] || stop_controller
    read -r seconds pods failures <"$manager.result"
    echo "$failing failing, $manager: $seconds s, $(($(writes) - before)) writes for $pods pods and $failures failures"
  done
  echo "$failing failing, rate to the built-in controller's: $(ratio "$(cut -d' ' -f1 built-in.result)" "$seconds")"
done
