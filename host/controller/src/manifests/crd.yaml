apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: errorstrategies.retrial.dev
  labels: {app.kubernetes.io/name: retrial}
spec:
  group: retrial.dev
  scope: Namespaced
  names: {kind: ErrorStrategy, listKind: ErrorStrategyList, singular: errorstrategy, plural: errorstrategies}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Digest, type: string, priority: 1, jsonPath: .status.digest}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: >-
            Decides what follows when a pod of a Job fails. A Job with `managedBy: retrial.dev/controller` names one in
            the annotation retrial.dev/strategy. The one named `default` serves the namespace's other such Jobs.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: The strategy, and the rules that its answers are held to. What is left out is the operator's default.
              type: object
              properties:
                source:
                  description: Where the strategy is. Give one, or leave the source out for the operator's default.
                  type: object
                  minProperties: 1
                  maxProperties: 1
                  properties:
                    shipped:
                      description: "One that comes with retrial: adaptive, nf-core or rules."
                      type: string
                      maxLength: 63
                    action:
                      description: The same answer to every failure.
                      type: string
                      enum: [retry, ignore, finish, terminate]
                    configMap:
                      description: A WebAssembly component in a ConfigMap of this namespace.
                      type: object
                      required: [name, key]
                      properties:
                        name: {description: The ConfigMap., type: string, minLength: 1, maxLength: 253}
                        key: {description: The key that holds the component., type: string, minLength: 1, maxLength: 253}
                    oci:
                      description: A WebAssembly component in a registry that the operator has listed.
                      type: object
                      required: [reference]
                      properties:
                        reference:
                          description: Such as ghcr.io/lab/triage:1.0, or better pinned with @sha256:.
                          type: string
                          minLength: 1
                          maxLength: 1024
                        pullSecret:
                          description: A docker-registry Secret of this namespace.
                          type: string
                          minLength: 1
                          maxLength: 253
                params:
                  description: Any data, handed to the strategy.
                  x-kubernetes-preserve-unknown-fields: true
                retryOn:
                  description: Termination reasons, such as OOMKilled, that are retried whatever the strategy answers.
                  type: array
                  maxItems: 100
                  items: {type: string, minLength: 1, maxLength: 128}
                maxRetries:
                  description: How often a task is retried for failures of its own. By default only the Job limits that.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                maxErrors:
                  description: How many failures of their own a Job's tasks may have between them. By default no limit.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                maxAborts:
                  description: How many launches of a task that the platform aborted are retried for free. By default 10.
                  type: integer
                  minimum: 0
                  maximum: 2147483647
                retryDelay:
                  description: The wait after attempt 1, such as 10s, which doubles with each attempt. By default the operator's, usually 10s.
                  x-kubernetes-int-or-string: true
                maxRetryDelay:
                  description: The longest wait before a retry. By default 10m, or retryDelay if that is longer.
                  x-kubernetes-int-or-string: true
                onExhausted:
                  description: What becomes of a retry that maxRetries or maxErrors refuses. By default terminate.
                  type: string
                  enum: [ignore, finish, terminate]
                onFault:
                  description: The answer when the strategy faults or has not loaded. By default the operator's strategy answers.
                  type: string
                  enum: [retry, ignore, finish, terminate]
                resourceLimits:
                  description: >-
                    The most that a retry is given, of memory, cpus, disk, time, or a resource such as nvidia.com/gpu.
                    The operator's ceilings hold as well.
                  type: object
                  maxProperties: 32
                  additionalProperties: {x-kubernetes-int-or-string: true}
                growByAttempt:
                  description: The resources of which each launch gets the template's amount times its attempt.
                  type: array
                  x-kubernetes-list-type: set
                  items: {type: string, enum: [memory, cpus, disk, time]}
                maxSubmitAwait:
                  description: How long a pod may wait for a node before it fails as Unschedulable. By default no limit.
                  x-kubernetes-int-or-string: true
                startTimeout:
                  description: How long a pod that has a node may take to start. By default no limit.
                  x-kubernetes-int-or-string: true
                grace:
                  description: >-
                    How long a cause that might be mended, such as a missing Secret, may last. By default no limit
                    under adaptive, and 30s under any other strategy.
                  x-kubernetes-int-or-string: true
            status:
              description: What the controller made of it.
              type: object
              properties:
                observedGeneration:
                  description: The generation that the conditions speak of.
                  type: integer
                  format: int64
                digest:
                  description: The SHA-256 of the component in force. An action has none.
                  type: string
                conditions:
                  description: Ready says whether that generation loaded, or why not.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {description: Ready., type: string}
                      status: {description: Whether it holds., type: string, enum: ["True", "False", Unknown]}
                      reason: {description: The cause in one word., type: string}
                      message: {description: The cause and the cure., type: string}
                      observedGeneration: {description: The generation that it speaks of., type: integer, format: int64}
                      lastTransitionTime: {description: When the status last changed., type: string, format: date-time}
