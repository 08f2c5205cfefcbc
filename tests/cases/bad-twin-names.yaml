# expect:
#   exit: 2
#   says: ["bad-twin-names.yaml:8", good]
defaults:
  image: busybox:1.36
tasks:
  - {name: good, script: "true"}
  - {name: good, script: "false"}
