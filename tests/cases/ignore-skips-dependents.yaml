# expect:
#   exit: 0
#   tasks:
#     optional: {status: ignored, launches: [{decision: {action: ignore}}]}
#     after: {status: skipped, launches: []}
#     last: {status: skipped, launches: []}
#     other: {status: succeeded}
defaults:
  image: busybox:1.36
tasks:
  - {name: optional, script: exit 1, strategy: ignore}
  - {name: after, script: "true", needs: [optional]}
  - {name: last, script: "true", needs: [after, other]}
  - {name: other, script: "true"}
