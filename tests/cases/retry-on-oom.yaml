# 150 MB against a limit of 100 MB.
# The shell lingers, since a container runtime can miss the OOM kill of a container that ends at once.
# expect:
#   exit: 0
#   says:
#     - "NOTE: Task `align` terminated with an error exit status (137) [reason: OOMKilled] -- Execution is retried (1)"
#     - "with memory 200Mi"
#   tasks:
#     align:
#       status: succeeded
#       launches:
#         - {attempt: 1, memoryBytes: 104857600, class: application, terminationReason: OOMKilled, limit: memory,
#            exitStatus: 137, aborted: false, decision: {action: retry, rule: retryOn}}
#         - {attempt: 2, memoryBytes: 209715200, outcome: succeeded, exitStatus: 0}
defaults:
  image: busybox:1.36
tasks:
  - name: align
    script: dd if=/dev/zero of=/dev/null bs=153600k count=50 || { sleep 1; exit 137; }
    memory: 100 MB * attempt
    retryOn: OOMKilled
