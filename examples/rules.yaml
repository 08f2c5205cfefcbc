# The `rules` strategy tells failures apart by their log. Java's heap error exits with 1, like any
# other error, and the kernel kills nothing. The script stands in for a Java tool that first
# cannot reach its server, and then needs 150 MB.
#
#   retrial run examples/rules.yaml
tasks:
  - name: call-variants
    image: busybox:1.36
    memory: 100 MB
    script: |
      if [ "$RETRIAL_ATTEMPT" = 1 ]; then
        echo "java.net.SocketException: Connection reset" >&2
        exit 1
      elif [ "$RETRIAL_MEMORY_MB" -lt 150 ]; then
        echo 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space' >&2
        exit 1
      fi
      echo "done with -Xmx${RETRIAL_MEMORY_MB}m"
    strategy: rules
    params:
      rules:
        - {exitStatus: 1, log: 'java\.lang\.OutOfMemoryError', action: retry, memoryFactor: 2, note: the heap was full}
        - {reason: [OOMKilled, OOMKilled(exit137)], action: retry, memoryFactor: 2}
        - {log: Connection (reset|refused), action: retry, delay: 1s, note: the server was away}
      otherwise: finish
