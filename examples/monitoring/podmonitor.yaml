# For the Prometheus Operator. Add the labels that your Prometheus' `podMonitorSelector` asks for.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: retrial
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {app.kubernetes.io/name: retrial, app.kubernetes.io/component: controller}
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: http
      # Otherwise the namespace of the controller's pod would replace that of the Jobs.
      honorLabels: true
