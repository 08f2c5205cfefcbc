# expect:
#   flags: [--strategy, nf-core]
#   exit: 0
#   tasks:
#     nightly:
#       status: succeeded
#       launches: [{exitStatus: 104, decision: {action: retry, rule: strategy}}, {attempt: 2, outcome: succeeded}]
apiVersion: batch/v1
kind: Job
metadata: {name: nightly}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: work
          image: busybox:1.36
          command: [sh, -c, 'test "$RETRIAL_ATTEMPT" = 2 || exit 104']
