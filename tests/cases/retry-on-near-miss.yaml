# expect:
#   exit: 1
#   says: ["retryOn lists OOMKilled, which does not match OOMKilled(exit137)"]
#   tasks:
#     killed: {status: failed, launches: [{terminationReason: OOMKilled(exit137), decision: {action: terminate}}]}
defaults:
  image: busybox:1.36
tasks:
  - {name: killed, script: exit 137, retryOn: OOMKilled}
