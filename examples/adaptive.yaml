# A task that needs 150 MB is given 100Mi, and is killed. The shipped strategy `adaptive` retries it with twice as much.
#
#   retrial run examples/adaptive.yaml
#   retrial run examples/adaptive.yaml --backend kubernetes
tasks:
  - name: align
    image: busybox:1.36
    command: [dd, if=/dev/zero, of=/dev/null, bs=153600k, count=100]
    memory: 100Mi
    strategy: adaptive
