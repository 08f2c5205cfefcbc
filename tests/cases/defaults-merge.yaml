# expect:
#   exit: 0
#   tasks: {a: {status: succeeded, launches: [{memoryBytes: 67108864}]}}
#   logs: {a: "kept own 64\n"}
defaults:
  image: busybox:1.36
  env: {A: kept, B: replaced}
  memory: 64Mi
tasks:
  - {name: a, script: echo "$A $B $RETRIAL_MEMORY_MB", env: {B: own}}
