# A task that loses its connection once. Run it beside strategy.wasm: `retrial run tasks.yaml`.
tasks:
  - name: download
    image: busybox:1.36
    script: test "$RETRIAL_ATTEMPT" -gt 1 || exit 104
    strategy: ./strategy.wasm
    params: {patience: 2}
    maxRetryDelay: 1s # caps the wait that the strategy asks for
