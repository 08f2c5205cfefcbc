// The stand-in for sbatch goes by these names.
process OOM {
    script:
    'true'
}

process TIMEOUT {
    script:
    'true'
}

process WARNED {
    script:
    "touch started; sleep ${task.time < 3.h ? 120 : 0}"
}

process PREEMPTED {
    script:
    'true'
}

workflow {
    OOM()
    TIMEOUT()
    WARNED()
    PREEMPTED()
}
