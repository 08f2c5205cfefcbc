tasks:
  - name: align
    count: 6
    memory: 100Mi
    strategy: adaptive
    script: test $RETRIAL_MEMORY_MB -ge 700 || exit 137
