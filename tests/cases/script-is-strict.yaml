# expect:
#   exit: 0
#   tasks:
#     stops: {status: ignored, launches: [{exitStatus: 1}]}
#     unset: {status: ignored}
#     lenient: {status: succeeded}
#   logs: {stops: "before\n", lenient: "after\n"}
defaults:
  image: busybox:1.36
  strategy: ignore
tasks:
  - {name: stops, script: "echo before\nfalse\necho after"}
  - {name: unset, script: echo "$NOT_SET"}
  - {name: lenient, script: "#!/bin/sh\nfalse\necho after"}
