# expect:
#   exit: 0
#   tasks:
#     flaky:
#       status: succeeded
#       launches: [{decision: {next: {delayMs: 100}}}, {decision: {next: {delayMs: 200}}}, {outcome: succeeded}]
defaults:
  image: busybox:1.36
tasks:
  - {name: flaky, script: test "$RETRIAL_ATTEMPT" = 3, strategy: retry, retryDelay: 100ms}
