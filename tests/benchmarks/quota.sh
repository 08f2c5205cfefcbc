#!/usr/bin/env bash
# How much longer tasks take under a quota that admits four pods than with --parallel 4.
# The runs take turns: side by side they would fill a small node, which hides the wait for a freed place.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

need_cluster ""
tasks=$(scaled 200 6)
write_tasks "$tasks"
free="" limited=""
new_namespace free
new_namespace limited
limit_pods "$limited" 4

declare -A took
now() { echo "${EPOCHREALTIME//[^0-9]/}"; }
time_run() {
  local began; began=$(now)
  start_run "$@"
  wait $! || die "the run failed: $(tail -n 20 "$1.log")"
  took[$1]=$(($(now) - began))
}
time_run parallel "$free" --parallel 4
time_run quota "$limited"

awk -v tasks="$tasks" -v parallel="${took[parallel]}" -v quota="${took[quota]}" 'BEGIN {
  printf "%d tasks with --parallel 4: %.1f s\n", tasks, parallel / 1e6
  printf "%d tasks under a quota of 4 pods: %.1f s\n", tasks, quota / 1e6
  printf "ratio: %.2f\n", quota / parallel
}'
