apiVersion: v1
kind: ServiceAccount
metadata:
  name: retrial-controller
  namespace: $NAMESPACE
  labels: {app.kubernetes.io/name: retrial}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: retrial-controller
  namespace: $NAMESPACE
  labels: {app.kubernetes.io/name: retrial}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: retrial, app.kubernetes.io/component: controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: retrial, app.kubernetes.io/component: controller}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080", prometheus.io/path: /metrics}
    spec:
      serviceAccountName: retrial-controller
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: retrial, app.kubernetes.io/component: controller}
      containers:
        - name: controller
          image: $IMAGE
          args: $ARGS
          env:
            # The volume itself is open to others, and compiled code is trusted only in a folder that retrial made.
            - {name: RETRIAL_CACHE_DIR, value: /var/cache/retrial/compiled}
          ports:
            - {name: http, containerPort: 8080}
          # The port opens once the default strategy has loaded: up to 10 minutes for a pull, and then a compile.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 480
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 512Mi, ephemeral-storage: 1Gi}
            # Room for two compiles at their limit of 2Gi, so that no tenant's component gets the controller killed.
            limits: {memory: 6Gi, ephemeral-storage: 5Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/retrial}
            - {name: audit, mountPath: /var/log/retrial}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: audit, $AUDIT}
