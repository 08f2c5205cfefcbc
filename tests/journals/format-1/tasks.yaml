# The run of this file was killed while `grows` was in its second attempt.
backoff: {threshold: 0, initialDelay: 10ms}
defaults:
  script: echo $RETRIAL_TASK >>ran
tasks:
  - {name: missing, command: [no-such-program], strategy: ignore}
  - {name: skipped, needs: missing}
  - {name: done, each: [liver, lung], env: {MODE: fast}, needs: {task: missing, partial: true}}
  - name: grows
    needs: done
    script: |
      if test $RETRIAL_ATTEMPT = 1; then echo java.lang.OutOfMemoryError; exit 1; fi
      test -e gate || sleep 60
      echo grows >>ran
    memory: 100 MB
    time: 1h * attempt
    labels: {team: a}
    strategy: rules
    params: {rules: [{log: OutOfMemoryError, action: retry, memoryFactor: 2, delay: 10ms, note: The heap was full}]}
