#!/usr/bin/env bash
# The controller's memory and idle time with many namespaces and Jobs, on simulated nodes. See src/cluster/crowd.rs.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

need_cluster "--kube-api-qps 100000 --kube-api-burst 100000"
home=""
new_namespace home
for ((number = 0; number < $(scaled 1000 2); number++)); do namespaces+=("$home-$number"); done
start_controller --lease-namespace "$home"
"${directly[@]}" "$helper" crowd "$home" "$controller"
stop_controller
