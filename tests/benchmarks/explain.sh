#!/usr/bin/env bash
# `retrial explain` with a cached strategy as a whole process, beside `kubectl version --client`.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

command -v kubectl >/dev/null || PATH=$("$here/../cluster" tools)/kube/bin:$PATH
own=("$RETRIAL_BIN" explain "$here/../pods/captured-oom.json" --strategy adaptive)
"${own[@]}" 2>first.log || die "$(<first.log)"

# Microseconds.
lasts() { local since=${EPOCHREALTIME//[^0-9]/}; "$@" >/dev/null 2>&1; echo $((${EPOCHREALTIME//[^0-9]/} - since)); }
rounds=$(scaled 101 3)
for ((round = 0; round < rounds; round++)); do
  lasts "${own[@]}" >>retrial
  lasts kubectl version --client >>peer
done
median() { ratio "$(median_line "$1")" 1000; }
echo "retrial explain: $(median retrial) ms"
echo "kubectl version --client: $(median peer) ms, ratio $(ratio "$(median retrial)" "$(median peer)")"
