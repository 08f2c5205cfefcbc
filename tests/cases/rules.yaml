# The first rule that applies answers, and its delay grows.
# expect:
#   exit: 0
#   tasks:
#     picky:
#       status: ignored
#       launches:
#         - {exitStatus: 75, decision: {action: retry, next: {delayMs: 50}}}
#         - {exitStatus: 75, decision: {action: retry, next: {delayMs: 100}}}
#         - {exitStatus: 143, decision: {action: retry, note: stopped}}
#         - {exitStatus: 75, decision: {action: ignore}}
tasks:
  - name: picky
    image: busybox:1.36
    script: case $RETRIAL_ATTEMPT in 3) exit 143;; 4) echo no such sample;; esac; exit 75
    maxRetries: 5
    strategy: rules
    params:
      rules:
        - {log: ^no such, action: ignore}
        - {reason: SignalTerm(exit143), action: retry, note: stopped}
        - {exitStatus: 64-78, action: retry, delay: 50ms}
