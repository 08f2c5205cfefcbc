# expect:
#   exit: 2
#   says: ["bad-key.yaml:8", maxRetry, maxRetries]
defaults:
  image: busybox:1.36
tasks:
  - {name: good, script: "true"}
  - {name: a, script: "true", maxRetry: 2}
