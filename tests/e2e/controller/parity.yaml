# Jobs that parity.rs runs under both controllers. Scripts have the functions of fixture/job.rs.
#
#   spec     merged into the Job's spec; `container` is merged into its one container
#   steps    in order: once the status holds `when`, patch the spec, or evict or delete the running pod
#   ends     the status in which both come to rest; a count that is not given is 0
#   differs  what our controller has instead, on purpose, and words of its row in docs/cluster/jobs.md

- name: one-pod
  script: "true"
  ends: {succeeded: 1, conditions: &complete ["SuccessCriteriaMet: CompletionsReached", "Complete: CompletionsReached"]}

- name: backoff-limit-one
  spec: {backoffLimit: 1}
  script: exit 1
  ends: {failed: 2, conditions: &exceeded ["FailureTarget: BackoffLimitExceeded", "Failed: BackoffLimitExceeded"]}

- name: fails-once
  script: "! first"
  ends: {succeeded: 1, failed: 1, conditions: *complete}

- name: indexed-retry
  spec: {completionMode: Indexed, completions: 2, parallelism: 2}
  script: test $index = 0 || ! first
  ends: {succeeded: 2, failed: 1, completedIndexes: "0,1", conditions: *complete}

- name: per-index-one
  spec: {completionMode: Indexed, completions: 2, parallelism: 2, backoffLimitPerIndex: 1}
  script: test $index = 0 && ! first
  ends:
    succeeded: 1
    failed: 3
    completedIndexes: "0"
    failedIndexes: "1"
    conditions: &indexes ["FailureTarget: FailedIndexes", "Failed: FailedIndexes"]

- name: policy-ignore
  spec:
    backoffLimit: 0
    podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [42]}}]}
  script: if first; then exit 42; fi
  ends: {succeeded: 1, conditions: *complete}

- name: policy-first-rule-counts
  spec:
    podFailurePolicy:
      rules:
        - {action: Count, onExitCodes: {operator: In, values: [42]}}
        - {action: FailJob, onExitCodes: {operator: NotIn, values: [1]}}
  script: if first; then exit 42; fi
  ends: {succeeded: 1, failed: 1, conditions: *complete}

- name: policy-ignore-disruption
  spec:
    backoffLimit: 0
    podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}
  script: &holds-once if first; then hold; fi
  steps: [{when: {ready: 1}, then: evict}]
  ends: {succeeded: 1, conditions: *complete}

- name: policy-count-disruption
  spec:
    backoffLimit: 0
    podFailurePolicy: {rules: [{action: Count, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}
  script: hold
  steps: [{when: {ready: 1}, then: evict}]
  ends: {failed: 1, conditions: *exceeded}

- name: policy-fail-on-disruption
  spec: {podFailurePolicy: {rules: [{action: FailJob, onPodConditions: [{type: DisruptionTarget, status: "True"}]}]}}
  script: hold
  steps: [{when: {ready: 1}, then: evict}]
  ends: {failed: 1, conditions: &policy ["FailureTarget: PodFailurePolicy", "Failed: PodFailurePolicy"]}

- name: policy-fail-job
  spec: {podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {containerName: main, operator: NotIn, values: [1]}}]}}
  script: exit 42
  ends: {failed: 1, conditions: *policy}

- name: policy-fail-index
  spec:
    completionMode: Indexed
    completions: 2
    backoffLimitPerIndex: 3
    podFailurePolicy: {rules: [{action: FailIndex, onExitCodes: {operator: In, values: [42]}}]}
  script: test $index = 1 || exit 42
  ends: {succeeded: 1, failed: 1, completedIndexes: "1", failedIndexes: "0", conditions: *indexes}

- name: completions
  spec: {completions: 3, parallelism: 2}
  script: meet 2
  ends: {succeeded: 3, conditions: *complete}

- name: no-completions
  spec: {completions: 0}
  script: exit 1
  ends: {conditions: *complete}

- name: work-queue
  spec: {parallelism: 2}
  script: meet 2
  ends: {succeeded: 2, conditions: *complete}

- name: backoff-limit-stops-the-rest
  spec: {backoffLimit: 0, completions: 2, parallelism: 2}
  script: meet 2; if first; then exit 1; fi; hold
  ends: {failed: 2, conditions: *exceeded}

- name: init-container-fails
  spec:
    backoffLimit: 0
    template: {spec: {initContainers: [{name: prepare, image: "busybox:1.36", command: ["false"]}]}}
  script: "true"
  ends: {failed: 1, conditions: *exceeded}

- name: indexed
  spec: {completionMode: Indexed, completions: 3, parallelism: 3, backoffLimit: 0}
  script: test "$(hostname | sed 's/.*-indexed-//')" = "$index" && first
  ends: {succeeded: 3, completedIndexes: "0-2", conditions: *complete}

- name: indexed-shrinks
  spec: {completionMode: Indexed, completions: 2, parallelism: 2}
  script: test $index = 0 || hold
  steps: [{when: {succeeded: 1, ready: 1}, then: {patch: {completions: 1, parallelism: 1}}}]
  ends: {succeeded: 1, completedIndexes: "0", conditions: *complete}

- name: per-index-zero
  spec: {completionMode: Indexed, completions: 3, parallelism: 3, backoffLimitPerIndex: 0}
  script: test $index = 1
  ends: {succeeded: 1, failed: 2, completedIndexes: "1", failedIndexes: "0,2", conditions: *indexes}

- name: max-failed-indexes
  spec: {completionMode: Indexed, completions: 5, backoffLimitPerIndex: 0, maxFailedIndexes: 1}
  script: test $index = 1
  ends:
    succeeded: 1
    failed: 2
    completedIndexes: "1"
    failedIndexes: "0,2"
    conditions: ["FailureTarget: MaxFailedIndexesExceeded", "Failed: MaxFailedIndexesExceeded"]

- name: success-policy
  spec: {completionMode: Indexed, completions: 2, parallelism: 2, successPolicy: {rules: [{succeededIndexes: "1"}]}}
  script: meet 2; test $index = 1 || hold
  ends: {succeeded: 1, completedIndexes: "1", conditions: ["SuccessCriteriaMet: SuccessPolicy", "Complete: SuccessPolicy"]}

- name: deadline-stops-a-pod
  script: hold
  steps: [{when: {ready: 1}, then: {patch: {activeDeadlineSeconds: 1}}}]
  ends: {failed: 1, conditions: &deadline ["FailureTarget: DeadlineExceeded", "Failed: DeadlineExceeded"]}

- name: deadline-while-paused
  spec: {parallelism: 0, completions: 1, activeDeadlineSeconds: 3}
  script: "true"
  ends: {conditions: *deadline}

- name: stays-suspended
  spec: {suspend: true}
  script: "true"
  ends: {startTime: false, conditions: &suspended ["Suspended: JobSuspended"]}

- name: starts-suspended
  spec: {suspend: true}
  script: "true"
  steps: [{when: {conditions: *suspended}, then: {patch: {suspend: false}}}]
  ends:
    succeeded: 1
    conditions: &resumed ["not Suspended: JobResumed", "SuccessCriteriaMet: CompletionsReached", "Complete: CompletionsReached"]

- name: suspended-while-running
  spec: {backoffLimit: 0}
  script: *holds-once
  steps:
    - {when: {ready: 1}, then: {patch: {suspend: true}}}
    - {when: {active: 0, terminating: 0, conditions: *suspended}, then: {patch: {suspend: false}}}
  ends: {succeeded: 1, conditions: *resumed}

- name: parallelism-rises
  spec: {completions: 2, parallelism: 1}
  script: meet 2
  steps: [{when: {active: 1, ready: 1}, then: {patch: {parallelism: 2}}}]
  ends: {succeeded: 2, conditions: *complete}

- name: parallelism-falls
  spec: {completions: 2, parallelism: 2, backoffLimit: 0}
  script: hold
  steps:
    - {when: {ready: 2}, then: {patch: {parallelism: 1}}}
    - {when: {active: 1, terminating: 0}, then: {patch: {activeDeadlineSeconds: 1}}}
  ends: {failed: 1, conditions: *deadline}

- name: manual-selector
  spec: {manualSelector: true, selector: {matchLabels: {chosen: manually}}, template: {metadata: {labels: {chosen: manually}}}}
  script: "true"
  ends: {succeeded: 1, conditions: *complete}

- name: evicted
  spec: {backoffLimit: 0}
  script: *holds-once
  steps: [{when: {ready: 1}, then: evict}]
  ends: {failed: 1, conditions: *exceeded}
  differs: {row: evicted, ends: {succeeded: 1, conditions: *complete}}

- name: deleted
  spec: {podReplacementPolicy: Failed}
  script: *holds-once
  steps: [{when: {ready: 1}, then: delete}]
  ends: {succeeded: 1, failed: 1, conditions: *complete}
  differs: {row: deleted, ends: {succeeded: 1, conditions: *complete}}

- name: on-failure
  spec: {template: {spec: {restartPolicy: OnFailure}}}
  script: "! first"
  ends: {succeeded: 1, conditions: *complete}
  differs: {row: OnFailure, ends: {succeeded: 1, failed: 1, conditions: *complete}}

- name: bad-image
  spec: {backoffLimit: 0}
  container: {image: "No Such Image"}
  script: "true"
  ends: {active: 1}
  differs: {row: image, ends: {failed: 1, conditions: *exceeded}}
