#!/usr/bin/env bash
# What the benchmarks share. tests/bench runs each in an empty folder, with RETRIAL_BIN and BENCH_SIZE set.
set -euo pipefail

here=$(dirname "$0")
# shellcheck disable=SC2034 # the benchmarks use it
helper=$(dirname "$RETRIAL_BIN")/retrial-bench
namespaces=()
# Put before a command, has it reach the API server as directly as the built-in controller does.
directly=()
clean_up() {
  local job
  for job in $(jobs -pr); do kill "$job" 2>/dev/null || true; done
  wait
  leave_cluster
}
trap clean_up EXIT

die() { echo "benchmark: $*" >&2; exit 1; }

# scaled FULL LEAST: an amount at the chosen size.
scaled() { local amount=$(($1 * BENCH_SIZE / 100)); echo $((amount > $2 ? amount : $2)); }

# await WHAT COMMAND...: until the command succeeds and prints something.
await() {
  local what=$1 deadline=$((SECONDS + 120)); shift
  until [[ -n $("$@" 2>/dev/null) ]]; do
    ((SECONDS < deadline)) || die "gave up waiting for $what"
    sleep 0.2
  done
}

ratio() { awk -v a="$1" -v b="$2" 'BEGIN { printf "%.2f", a / b }'; }

# measure COMMAND...: prints its seconds, and the most megabytes that it, or any one of its children, had resident.
measure() {
  local since=${EPOCHREALTIME//[^0-9]/}
  command time --output peak --format %M "$@" >/dev/null 2>measured.log || die "$* failed: $(tail measured.log)"
  awk -v micros=$((${EPOCHREALTIME//[^0-9]/} - since)) '{ printf "%.3f %.0f\n", micros / 1e6, $1 * 1024 / 1e6 }' peak
}

# median_line FILE: the line whose first number is the median.
median_line() { sort -n "$1" | awk '{ lines[NR] = $0 } END { print lines[int((NR + 1) / 2)] }'; }

free_port() {
  local port
  until port=$((20000 + RANDOM % 10000)); [[ -z $(ss -Hltn "sport = :$port") ]]; do :; done
  echo "$port"
}

# need_cluster CONTROLLER_MANAGER_FLAGS: starts a new one, unless the user has named one, whose own flags then hold.
need_cluster() {
  local exports
  leave_cluster
  if [[ -n ${RETRIAL_TEST_KUBECONFIG:-} ]]; then export KUBECONFIG=$RETRIAL_TEST_KUBECONFIG; return; fi
  exports=$(CLUSTER_PORT=$(free_port) CLUSTER_CONTROLLER_FLAGS=$1 "$here/../cluster" up "$PWD/cluster")
  eval "$exports"
  directly=("$here/../cluster" enter "$PWD/cluster")
}

leave_cluster() {
  if [[ -e cluster/pids ]]; then
    "$here/../cluster" down "$PWD/cluster"
  elif ((${#namespaces[@]})); then
    # A namespace goes slowly, and the next controller would take up its Jobs meanwhile.
    local name
    for name in "${namespaces[@]}"; do
      kubectl delete --raw "/apis/batch/v1/namespaces/$name/jobs?propagationPolicy=Background" >/dev/null
    done
    kubectl delete namespace "${namespaces[@]}" --wait=false --ignore-not-found >/dev/null
  fi
  namespaces=()
}

# start_controller FLAG...: runs it here, as the administrator, so of the manifests only the CRDs are needed.
start_controller() {
  "$RETRIAL_BIN" controller manifests | awk -v RS='\n---\n' -v ORS='\n---\n' '/\nkind: CustomResourceDefinition\n/' |
    kubectl apply --server-side --force-conflicts --filename=- >/dev/null
  await "the CRD of ErrorStrategies" kubectl get --raw /apis/retrial.dev/v1alpha1/errorstrategies
  await "the CRD of Lessons" kubectl get --raw /apis/retrial.dev/v1alpha1/lessons
  "${directly[@]}" "$RETRIAL_BIN" controller --http-addr 127.0.0.1:0 --audit-dir audit "$@" 2>controller.log &
  controller=$!
  await "the controller to lead" grep '"leading"' controller.log
}

stop_controller() {
  kill "$controller"
  wait "$controller" || die "the controller failed: $(tail -n 20 controller.log)"
  rm controller.log
}

# new_namespace VARIABLE: makes a namespace that goes when the benchmark ends, and stores its name.
new_namespace() {
  local name=retrial-bench-$$-$RANDOM
  kubectl create namespace "$name" >/dev/null
  namespaces+=("$name")
  await "a service account" kubectl --namespace "$name" get serviceaccount default
  printf -v "$1" %s "$name"
}

# limit_pods NAMESPACE COUNT
limit_pods() {
  kubectl --namespace "$1" create quota pods --hard="pods=$2" >/dev/null
  await "the quota" kubectl --namespace "$1" get quota pods --output='jsonpath={.status.used.pods}'
}

# write_tasks COUNT: tasks.yaml, with so many tasks of one second each.
write_tasks() {
  echo "tasks: [{name: short, count: $1, image: 'busybox:1.36', command: [sleep, '1']}]" >tasks.yaml
}

# start_run NAME NAMESPACE FLAG...: runs tasks.yaml in the background, with its output in NAME.log.
start_run() {
  "$RETRIAL_BIN" run tasks.yaml --backend kubernetes --state-dir "$1" --namespace "$2" "${@:3}" 2>"$1.log" &
}

# interrupt_run NAME PID: stops a run that must still be going.
interrupt_run() {
  local status=0
  kill "$2" || true
  wait "$2" || status=$?
  ((status == 143)) || die "the run ended with status $status: $(tail -n 20 "$1.log")"
}
