tasks:
  - name: count-reads
    each: {csv: samples.csv, key: sample}
    image: busybox:1.36
    memory: 64 MB * attempt
    maxRetries: 3
    strategy: ./strategy.wasm
    script: |
      case "$trouble/$RETRIAL_ATTEMPT" in
        busy/1) echo "the archive is busy"; exit 75 ;;
        corrupt/*) echo "the file is corrupt"; exit 65 ;;
        large/*) dd if=/dev/zero of=/dev/null bs=98304k count=50 ;;
      esac
      echo "$sample: $reads reads"
