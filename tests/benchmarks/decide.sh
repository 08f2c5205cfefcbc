#!/usr/bin/env bash
# The time of one `retrial decide` with adaptive, in a new state folder and in a full one, beside `jq` on the same request.
# shellcheck source-path=SCRIPTDIR source=common.bash
source "$(dirname "$0")/common.bash"

log=$(seq 3000 | tr '\n' ' ')
request() { printf '{"task": "align[%s]", "attempt": 1, "exitStatus": 137, "memory": "2Gi", "log": "%s"}' "$1" "$log" >request.json; }

# timed FILE COMMAND...: adds the command's milliseconds to the file.
timed() {
  local file=$1 since=${EPOCHREALTIME//[^0-9]/}; shift
  "$@" <request.json >reply.json
  awk -v micros=$((${EPOCHREALTIME//[^0-9]/} - since)) 'BEGIN { printf "%.1f\n", micros / 1000 }' >>"$file"
}

failures=$(scaled 10000 10)
for ((task = 0; task < failures; task++)); do
  request "$task"
  "$RETRIAL_BIN" decide --state-dir full <request.json >/dev/null
done
for ((turn = 0; turn < $(scaled 101 3); turn++)); do
  request "new-$turn"
  timed new.times "$RETRIAL_BIN" decide --state-dir new
  timed full.times "$RETRIAL_BIN" decide --state-dir full
  [[ $(jq .decision.next.resources.memoryBytes reply.json) == 4294967296 ]] || die "a wrong reply: $(cat reply.json)"
  timed jq.times jq .task
done
new=$(median_line new.times) full=$(median_line full.times) peer=$(median_line jq.times)
echo "a new folder: $new ms; after $failures failures: $full ms; jq: $peer ms"
echo "full to new: $(ratio "$full" "$new"); full to jq: $(ratio "$full" "$peer")"
