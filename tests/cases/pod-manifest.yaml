# A manifest is read by Kubernetes' rules, so here $(NAME) is expanded.
# expect:
#   flags: [--retry-on, SignalTerm(exit143)]
#   exit: 0
#   tasks:
#     greet:
#       status: succeeded
#       launches: [{memoryBytes: 67108864, decision: {action: retry, rule: retryOn}}, {attempt: 2, outcome: succeeded}]
#   logs: {greet: "hello world\n"}
apiVersion: v1
kind: Pod
metadata: {name: greet}
spec:
  restartPolicy: Never
  containers:
    - name: greeter
      image: busybox:1.36
      command: [sh, -c]
      args: ['echo "hello $(WHO)"; test "$RETRIAL_ATTEMPT" = 2 || exit 143']
      env: [{name: WHO, value: world}]
      resources: {limits: {memory: 64Mi}}
