apiVersion: admissionregistration.k8s.io/$VERSION
kind: MutatingAdmissionPolicyBinding
metadata:
  name: $NAME
  labels: {app.kubernetes.io/name: retrial}
spec:
  policyName: $NAME
---
apiVersion: admissionregistration.k8s.io/$VERSION
kind: MutatingAdmissionPolicy
metadata:
  name: $NAME
  labels: {app.kubernetes.io/name: retrial}
spec:
  # If an expression fails, the Job is created as it was written.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    namespaceSelector:
      matchLabels: $LABELS
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE]}
  matchConditions:
    - name: names-no-controller
      expression: "!has(object.spec.managedBy)"
    # Whoever writes "no" or "False" wants to opt out too.
    - name: does-not-opt-out
      expression: object.metadata.?annotations[?'retrial.dev/managed'].orValue('true') == 'true'
    # Workflow engines forbid retries because they expect one pod, and retrial would replace an evicted one.
    - name: allows-a-retry
      expression: object.spec.?backoffLimit.orValue(1) != 0 && object.spec.?backoffLimitPerIndex.orValue(1) != 0
    # Kueue reserves only what the template asks for. Its webhook, which runs later, may also want to set managedBy.
    - name: is-not-queued-by-kueue
      expression: "!object.metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue()"
    # The controller fails a Job with a field or value that it does not know, as a newer Kubernetes may have.
    - name: has-only-known-fields
      expression: >-
        object.spec.all(field, field in [
          'activeDeadlineSeconds', 'backoffLimit', 'backoffLimitPerIndex', 'completionMode', 'completions', 'managedBy',
          'manualSelector', 'maxFailedIndexes', 'parallelism', 'podFailurePolicy', 'podReplacementPolicy', 'selector',
          'successPolicy', 'suspend', 'template', 'ttlSecondsAfterFinished'])
        && object.spec.?completionMode.orValue('NonIndexed') in ['NonIndexed', 'Indexed']
        && object.spec.?podReplacementPolicy.orValue('Failed') in ['TerminatingOrFailed', 'Failed']
    - name: has-only-known-failure-rules
      expression: >-
        object.spec.?podFailurePolicy.orValue({}).all(field, field in ['rules'])
        && object.spec.?podFailurePolicy.?rules.orValue([]).all(rule,
          rule.all(field, field in ['action', 'onExitCodes', 'onPodConditions'])
          && rule.action in ['FailJob', 'FailIndex', 'Ignore', 'Count']
          && rule.?onExitCodes.orValue({}).all(field, field in ['containerName', 'operator', 'values'])
          && rule.?onExitCodes.?operator.orValue('In') in ['In', 'NotIn']
          && rule.?onPodConditions.orValue([]).all(pattern, pattern.all(field, field in ['status', 'type'])))
    - name: has-only-known-success-rules
      expression: >-
        object.spec.?successPolicy.orValue({}).all(field, field in ['rules'])
        && object.spec.?successPolicy.?rules.orValue([]).all(rule,
          rule.all(field, field in ['succeededCount', 'succeededIndexes']))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'add', path: '/spec/managedBy', value: 'retrial.dev/controller'}]"
