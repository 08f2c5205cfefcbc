# expect:
#   exit: 0
#   says: [OOMKiled, "`OOMKilled`"]
#   tasks: {a: {status: succeeded}}
defaults:
  image: busybox:1.36
tasks:
  - {name: a, script: "true", retryOn: OOMKiled}
