#!/usr/bin/env bash
# The Job of job.sh with both controllers held to 50 requests a second. That leaves room to run them at once.
# The median of three rounds counts.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

# run_both FAILING: adds the ratio to FAILING.ratios.
run_both() {
  local ours="" theirs="" peer own other
  need_cluster "--kube-api-qps 50 --kube-api-burst 75"
  new_namespace ours
  new_namespace theirs
  start_controller --namespace "$ours" --default-retry-delay 0s --api-qps 50
  "${directly[@]}" "$helper" job "$theirs" built-in "$1" >theirs.result & peer=$!
  "${directly[@]}" "$helper" job "$ours" retrial "$1" >ours.result
  wait "$peer"
  stop_controller
  read -r own _ <ours.result
  read -r other _ <theirs.result
  echo "$1 failing: retrial $own s, built-in $other s"
  printf '%s\n' "$(ratio "$other" "$own")" >>"$1.ratios"
}

for failing in none tenth; do
  for ((round = 0; round < $(scaled 3 1); round++)); do run_both "$failing"; done
  echo "$failing failing, rate to the built-in controller's: $(median_line "$failing.ratios")"
done
