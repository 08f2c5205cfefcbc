# expect:
#   exit: 0
#   says: [resourceLimits]
#   tasks:
#     grow:
#       status: succeeded
#       launches: [{memoryBytes: 104857600}, {memoryBytes: 157286400}]
#   logs: {grow: "150\n"}
defaults:
  image: busybox:1.36
tasks:
  - name: grow
    script: echo "$RETRIAL_MEMORY_MB"; test "$RETRIAL_ATTEMPT" = 2
    strategy: retry
    memory: 100.MB * task.attempt
    resourceLimits: {memory: 150Mi}
