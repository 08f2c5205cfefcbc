# A task that needs 150 MB is given 100 MB, and is killed. The strategy would give up, but
# `retryOn` overrides it, and attempt 2 succeeds with 200 MB.
#
#   retrial run examples/oom.yaml
#   retrial run examples/oom.yaml --backend kubernetes
tasks:
  - name: align
    image: busybox:1.36
    command: [dd, if=/dev/zero, of=/dev/null, bs=153600k, count=100]
    memory: 100 MB * attempt
    strategy: ./triage.wasm
    # A container runtime now and then misses an OOM kill, and reports only exit status 137.
    retryOn: [OOMKilled, OOMKilled(exit137)]
