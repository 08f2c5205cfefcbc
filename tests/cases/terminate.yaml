# expect:
#   flags: [--parallel, "2"]
#   exit: 1
#   tasks:
#     slow: {status: cancelled}
#     broken: {status: failed, launches: [{decision: {action: terminate}}]}
#     later: {status: cancelled, launches: []}
defaults:
  image: busybox:1.36
  pod: {spec: {terminationGracePeriodSeconds: 1}}
tasks:
  - {name: slow, script: sleep 300}
  - {name: broken, script: exit 1}
  - {name: later, script: "true"}
