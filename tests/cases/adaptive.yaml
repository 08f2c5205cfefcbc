# The shell lingers, since a container runtime can miss the OOM kill of a container that ends at once.
# expect:
#   exit: 1
#   tasks:
#     hungry:
#       status: succeeded
#       launches:
#         - {memoryBytes: 104857600, terminationReason: OOMKilled, decision: {action: retry, rule: strategy}}
#         - {memoryBytes: 209715200, outcome: succeeded}
#     broken: {status: failed, launches: [{exitStatus: 1, decision: {rule: strategy}}]}
defaults:
  image: busybox:1.36
  strategy: adaptive
tasks:
  - name: hungry
    script: dd if=/dev/zero of=/dev/null bs=153600k count=50 || { sleep 1; exit 137; }
    memory: 100 MB
  - {name: broken, needs: [hungry], script: exit 1}
