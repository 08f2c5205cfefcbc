# It knows nothing of retrial. Its data has outgrown its memory, so every run is killed until the Job fails.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "0 3 1 1 *"
  jobTemplate:
    spec:
      backoffLimit: 2
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: report
              image: busybox:1.36
              command: [dd, if=/dev/zero, of=/dev/null, bs=150M, count=1]
              resources:
                limits: {memory: 100Mi}
