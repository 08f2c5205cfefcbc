# Needs 150 MB and asks for 100Mi. The built-in controller would repeat the OOM kill until the Job failed;
# retrial's default strategy retries with twice the memory.
apiVersion: batch/v1
kind: Job
metadata:
  name: hungry
spec:
  managedBy: retrial.dev/controller
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: busybox:1.36
          command: [dd, if=/dev/zero, of=/dev/null, bs=150M, count=1]
          resources:
            limits: {memory: 100Mi}
