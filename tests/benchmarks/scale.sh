#!/usr/bin/env bash
# How time and memory grow with ten times the local tasks: the run, a resume with nothing left to do, and reports.
# The median of three rounds counts.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

few=$(scaled 10000 10)
for tasks in "$few" $((few * 10)); do
  echo "tasks: [{name: nothing, count: $tasks, command: ['true']}]" >tasks.yaml
  for round in 1 2 3; do
    state=state-$tasks-$round
    measure "$RETRIAL_BIN" run tasks.yaml --parallel 2 --state-dir "$state" >>"run.$tasks"
    for format in table json html; do
      measure "$RETRIAL_BIN" report "$state" --format "$format" >>"report-$format.$tasks"
    done
    measure "$RETRIAL_BIN" run tasks.yaml --parallel 2 --state-dir "$state" --resume >>"resume.$tasks"
  done
done

for step in run resume report-{table,json,html}; do
  read -r short small < <(median_line "$step.$few")
  read -r long large < <(median_line "$step.$((few * 10))")
  echo "$step, growth: $(ratio "$long" "$short"), from $short s and $small MB to $long s and $large MB"
done
