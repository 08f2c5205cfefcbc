# expect:
#   exit: 0
#   tasks:
#     once: {status: ignored, launches: [{attempt: 1, decision: {action: ignore, rule: maxRetries}}]}
defaults:
  image: busybox:1.36
tasks:
  - {name: once, script: exit 1, strategy: retry, maxRetries: 0, onExhausted: ignore}
