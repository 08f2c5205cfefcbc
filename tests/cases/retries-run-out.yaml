# expect:
#   exit: 1
#   says: [maxRetries]
#   tasks:
#     flaky:
#       status: failed
#       launches:
#         - {attempt: 1, decision: {action: retry}}
#         - {attempt: 2, decision: {action: retry}}
#         - {attempt: 3, decision: {action: terminate, rule: maxRetries}}
defaults:
  image: busybox:1.36
tasks:
  - name: flaky
    script: exit 7
    strategy: retry
    maxRetries: 2
