# `managedBy` and the annotation go in the Job's template. To run it now:
#   kubectl create job nightly-now --from=cronjob/nightly
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "0 3 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      annotations:
        retrial.dev/strategy: patient   # from strategy.yaml
    spec:
      managedBy: retrial.dev/controller
      ttlSecondsAfterFinished: 86400
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: main
              image: busybox:1.36
              command:
                - sh
                - -c
                - |
                  if [ "$RETRIAL_ATTEMPT" = 1 ]; then echo "Connection refused"; exit 1; fi
                  echo "The report is written"
              resources:
                limits: {memory: 64Mi}
