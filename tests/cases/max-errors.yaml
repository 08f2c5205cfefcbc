# expect:
#   exit: 1
#   says: [maxErrors]
#   tasks:
#     flaky:
#       status: failed
#       launches:
#         - {decision: {action: retry}}
#         - {decision: {action: retry}}
#         - {decision: {action: terminate, rule: maxErrors}}
defaults:
  image: busybox:1.36
tasks:
  - {name: flaky, script: exit 1, strategy: retry, maxRetries: 10, maxErrors: 2}
