defaults:
  image: busybox:1.36
  strategy: ./triage.wasm        # a path, a shipped strategy's name, an oci:// reference, or an action; default terminate
  params: {patience: 2}          # any data, handed to the strategy
  retryOn: [OOMKilled, OOMKilled(exit137)]   # or one name
  maxRetries: 3                  # also maxErrors, maxAborts, retryDelay, onExhausted, onFault
  resourceLimits: {memory: 64Gi}
backoff: {threshold: 5, window: 1m, initialDelay: 1s, maxDelay: 30s}   # or enabled: false
failOnIgnore: false              # true: the run goes to its end, then fails if a task was ignored
backend: local                   # the flag wins
tasks:
  - name: index
    command: [sh, -c, "echo indexing"]
  - name: align
    needs: [index]               # a task whose need did not succeed is skipped
    each: [liver, lung]          # or count: 1000; the tasks are named align[liver], align[0]
    script: |
      echo "aligning $RETRIAL_ITEM with $RETRIAL_MEMORY_MB MB, attempt $RETRIAL_ATTEMPT"
    memory: 2 GB * attempt       # likewise cpus, disk, time
    env: {MODE: fast}
    pod: {spec: {serviceAccountName: lab}}   # merged into the pod, whose container is `main`: volumes, GPUs, init containers
  - name: sort
    each: [liver, lung]          # or {csv: samples.csv, key: sample}: a task for each row, its columns as variables
    needs: ["align[item]"]       # only the task with the same item
    script: echo sorting
  - name: merge
    needs: [{task: sort, partial: true}]   # runs even if some were ignored or skipped
    script: echo merging
