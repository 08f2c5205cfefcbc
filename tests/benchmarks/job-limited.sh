#!/usr/bin/env bash
# The Job of job.sh with both controllers held to 50 requests a second. That leaves room to run them at once.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

for failing in none tenth; do
  need_cluster "--kube-api-qps 50 --kube-api-burst 75"
  ours="" theirs=""
  new_namespace ours
  new_namespace theirs
  start_controller --namespace "$ours" --default-retry-delay 0s --api-qps 50
  "${directly[@]}" "$helper" job "$theirs" built-in "$failing" >theirs.result & peer=$!
  "${directly[@]}" "$helper" job "$ours" retrial "$failing" >ours.result
  wait "$peer"
  stop_controller
  read -r own _ <ours.result
  read -r other _ <theirs.result
  echo "$failing failing: retrial $own s, built-in $other s, rate to the built-in controller's: $(ratio "$other" "$own")"
done
