# A pipeline that gets to its end although one sample is flaky and another is corrupt.
#
#   retrial run examples/pipeline.yaml
defaults:
  image: busybox:1.36
  memory: 100 MB * attempt
  time: 5m
  strategy: retry
  maxRetries: 1
  onExhausted: ignore

tasks:
  - name: index
    command: [echo, indexing]

  - name: align
    needs: [index]
    each: [liver, lung, kidney]
    script: |
      echo "aligning $RETRIAL_ITEM with $RETRIAL_MEMORY_MB MB"
      case "$RETRIAL_ITEM $RETRIAL_ATTEMPT" in
        "lung 1") echo "connection reset" >&2; exit 104 ;;
        kidney*) echo "truncated input" >&2; exit 1 ;;
      esac

  # Each sample is sorted as soon as its own alignment is done.
  - name: sort
    needs: ["align[item]"]
    each: [liver, lung, kidney]
    script: echo "sorting $RETRIAL_ITEM"

  # Runs even though kidney was given up.
  - name: merge
    needs: [{task: sort, partial: true}]
    script: echo merging
