// The process before its port. It is here to be read: no test runs Nextflow.
process COUNT_READS {
    tag "$sample"
    container 'busybox:1.36'
    memory { 64.MB * task.attempt }
    maxRetries 3
    errorStrategy {
        if (task.exitStatus == 137) return 'retry'
        if (task.exitStatus == 75) {
            sleep(200 * 2 ** (task.attempt - 1) as long)
            return 'retry'
        }
        task.exitStatus == 65 ? 'ignore' : 'finish'
    }

    input:
    tuple val(sample), val(reads), val(trouble)

    output:
    stdout

    script:
    """
    case "$trouble/$task.attempt" in
      busy/1) echo "the archive is busy"; exit 75 ;;
      corrupt/*) echo "the file is corrupt"; exit 65 ;;
      large/*) dd if=/dev/zero of=/dev/null bs=98304k count=50 ;;
    esac
    echo "$sample: $reads reads"
    """
}

workflow {
    Channel.fromPath('samples.csv').splitCsv(skip: 1) | COUNT_READS | view
}
