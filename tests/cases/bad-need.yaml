# expect:
#   exit: 2
#   says: ["bad-need.yaml:8", goood, "`good`"]
defaults:
  image: busybox:1.36
tasks:
  - {name: good, script: "true"}
  - {name: a, script: "true", needs: [goood]}
