# A team's CronJob that knows nothing of retrial. It needs 150 MB and asks for 100Mi, so every run fails.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: reindex
spec:
  schedule: "0 3 1 1 *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36
              command: [sh, -c, "dd if=/dev/zero of=/dev/null bs=150M count=1 || { sleep 1; exit 137; }"]
              resources:
                limits: {memory: 100Mi}
