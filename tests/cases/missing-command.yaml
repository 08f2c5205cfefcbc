# expect:
#   exit: 1
#   says: [no-such-program]
#   tasks:
#     lost:
#       status: failed
#       launches: [{class: configuration, terminationReason: StartError, exitStatus: null, started: false, aborted: false}]
defaults:
  image: busybox:1.36
tasks:
  - {name: lost, command: [no-such-program, --version]}
