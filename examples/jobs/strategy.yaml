# Retries network errors and OOM kills, and gives up at once on anything else.
# Name it `default`, and it serves the namespace's Jobs with no annotation.
apiVersion: retrial.dev/v1alpha1
kind: ErrorStrategy
metadata:
  name: patient
spec:
  source:
    shipped: rules
  params:
    rules:
      - {log: 'Connection (reset|refused)', action: retry, delay: 5s, maxDelay: 5m}
      - {reason: [OOMKilled, OOMKilled(exit137)], action: retry, memoryFactor: 2}
    otherwise: terminate
  # After a failure the whole Job waits this long too.
  retryDelay: 5s
  resourceLimits:
    memory: 4Gi
