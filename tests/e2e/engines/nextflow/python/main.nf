process COUNT {
    tag "${sample}"
    memory { 100.MB * task.attempt }

    input:
    tuple val(sample), val(status)

    script:
    "test ${task.memory.toMega()} = 200 || exit ${status}"
}

workflow {
    COUNT(channel.of(['corrupt', 65], ['large', 137]))
}
