#!/usr/bin/env bash
# Many local tasks of `true`, two at a time, beside xargs and GNU parallel. The median of three rounds counts.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

tasks=$(scaled 10000 10)
echo "tasks: [{name: nothing, count: $tasks, command: ['true']}]" >tasks.yaml
seq "$tasks" >items

for round in 1 2 3; do
  measure "$RETRIAL_BIN" run tasks.yaml --parallel 2 --state-dir "state-$round" >>retrial.times
  measure xargs --arg-file items -P2 -n1 true >>xargs.times
done
measure parallel --will-cite --arg-file items --jobs 2 true >parallel.times

median() { median_line "$1.times" | cut -d" " -f1; }
echo "$tasks tasks, retrial: $(median retrial) s"
for peer in xargs parallel; do
  echo "$peer: $(median $peer) s, ratio $(ratio "$(median retrial)" "$(median $peer)")"
done
