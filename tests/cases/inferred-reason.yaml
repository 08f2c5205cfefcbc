# expect:
#   exit: 0
#   tasks:
#     killed:
#       status: succeeded
#       launches:
#         - {attempt: 1, terminationReason: OOMKilled(exit137), decision: {action: retry, rule: retryOn}}
#         - {attempt: 2, outcome: succeeded}
#     stopped:
#       status: succeeded
#       launches:
#         - {attempt: 1, terminationReason: SignalTerm(exit143), aborted: false, decision: {action: retry}}
#         - {attempt: 2, outcome: succeeded}
defaults:
  image: busybox:1.36
tasks:
  - name: killed
    script: test "$RETRIAL_ATTEMPT" = 2 || exit 137
    retryOn: [OOMKilled, OOMKilled(exit137)]
  - name: stopped
    script: test "$RETRIAL_ATTEMPT" = 2 || exit 143
    retryOn: signalterm(EXIT143)
