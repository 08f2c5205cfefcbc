apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: report-x7k2p
      generateName: report-
      namespace: lab
      uid: 0b6c1a52-7a0e-4f0c-9a55-2f1d3c4b5a69
      resourceVersion: "812"
      creationTimestamp: "2026-01-05T10:00:00Z"
      finalizers: [batch.kubernetes.io/job-tracking]
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: report, uid: 5d1e}]
      annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}
      labels: {app: report, job-name: report, controller-uid: 5d1e, batch.kubernetes.io/job-name: report}
    spec:
      nodeName: node-3
      priority: 0
      restartPolicy: Never
      containers:
        - name: report
          image: busybox
          volumeMounts: [{name: kube-api-access-q4, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]
      volumes: [{name: kube-api-access-q4, projected: {sources: []}}, {name: data, emptyDir: {}}]
    status: {phase: Failed}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: report, namespace: lab, uid: 5d1e, generation: 1}
    spec:
      backoffLimit: 0
      completionMode: NonIndexed
      completions: 1
      parallelism: 1
      manualSelector: false
      podReplacementPolicy: TerminatingOrFailed
      suspend: false
      selector: {matchLabels: {batch.kubernetes.io/controller-uid: 5d1e}}
      template:
        metadata:
          creationTimestamp: null
          labels: {app: report, job-name: report, batch.kubernetes.io/controller-uid: 5d1e}
        spec:
          nodeName: pinned
          restartPolicy: Never
          containers: [{name: report, image: busybox}]
    status: {failed: 1}
