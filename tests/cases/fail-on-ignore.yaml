# expect:
#   flags: [--parallel, "1"]
#   exit: 1
#   says: [failOnIgnore]
#   tasks:
#     optional: {status: ignored}
#     other: {status: succeeded}
defaults:
  image: busybox:1.36
failOnIgnore: true
tasks:
  - {name: optional, script: exit 1, strategy: ignore}
  - {name: other, script: "true"}
