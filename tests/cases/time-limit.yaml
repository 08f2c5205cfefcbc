# A pod's deadline includes its start, so the limit leaves room for a slow one.
# expect:
#   exit: 1
#   says: [TimeLimitExceeded]
#   tasks:
#     slow:
#       status: failed
#       launches: [{class: application, terminationReason: TimeLimitExceeded, limit: time, aborted: false}]
defaults:
  image: busybox:1.36
tasks:
  - {name: slow, script: sleep 300, time: 10s, pod: {spec: {terminationGracePeriodSeconds: 1}}}
