# expect:
#   exit: 1
#   tasks:
#     flaky:
#       status: failed
#       launches:
#         - {exitStatus: 104, decision: {action: retry}}
#         - {exitStatus: 140, decision: {action: retry}}
#         - {exitStatus: 175, decision: {action: retry}}
#         - {exitStatus: 146, decision: {action: finish, rule: strategy}}
defaults:
  image: busybox:1.36
tasks:
  - name: flaky
    strategy: nf-core
    maxRetries: 5
    script: case $RETRIAL_ATTEMPT in 1) exit 104;; 2) exit 140;; 3) exit 175;; *) exit 146;; esac
