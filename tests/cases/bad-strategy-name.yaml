# expect:
#   exit: 2
#   says: [adaptve, adaptive]
defaults:
  image: busybox:1.36
tasks:
  - {name: good, script: "true"}
  - {name: a, script: "true", strategy: adaptve}
