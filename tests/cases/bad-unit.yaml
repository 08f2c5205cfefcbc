# expect:
#   exit: 2
#   says: ["bad-unit.yaml:8", "`100m` is ambiguous", "`Mi`"]
defaults:
  image: busybox:1.36
tasks:
  - {name: good, script: "true"}
  - {name: a, script: "true", memory: 100m}
