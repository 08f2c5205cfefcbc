process FAILS {
    script:
    "until test -e ${launchDir}/running; do sleep 0.1; done; exit 137"
}

process RUNS_ON {
    script:
    """
    touch ${launchDir}/running
    until grep -q 'Error executing process' ${launchDir}/.nextflow.log; do sleep 0.2; done
    touch ${launchDir}/finished
    """
}

workflow {
    FAILS()
    RUNS_ON()
}
