# expect:
#   exit: 2
#   says: ["bad-duration.yaml:8", soon]
defaults:
  image: busybox:1.36
tasks:
  - {name: good, script: "true"}
  - {name: a, script: "true", time: soon}
