# Exit 1 triggers neither `retryOn` nor the rule for aborted launches.
# expect:
#   exit: 1
#   tasks:
#     broken:
#       status: failed
#       launches:
#         - {attempt: 1, outcome: failed, class: application, exitStatus: 1, terminationReason: null, limit: null,
#            aborted: false, started: true, decision: {action: terminate, rule: strategy}}
defaults:
  image: busybox:1.36
tasks:
  - name: broken
    script: exit 1
    retryOn: [OOMKilled]
