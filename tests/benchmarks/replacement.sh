#!/usr/bin/env bash
# From a pod's failure to its replacement, on simulated nodes. See src/cluster/replacement.rs.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

need_cluster ""
space=""
new_namespace space
start_controller --namespace "$space" --default-retry-delay 0s
"${directly[@]}" "$helper" replacement "$space"
stop_controller
