process HUNGRY {
    input:
    val ready

    output:
    val true

    script:
    // The second lets the runtime notice the kill.
    'dd if=/dev/zero of=/dev/null bs=220M count=1 || { sleep 1; exit 137; }'
}

process LATE {
    label 'process_short'

    input:
    val ready

    output:
    val true

    script:
    "sleep ${task.time < 80.s ? 600 : 0}"
}

process DRAINED {
    input:
    val ready

    output:
    val true

    script:
    "echo ready; sleep ${task.attempt == 1 ? 600 : 0}"
}

process OPTIONAL {
    label 'error_ignore'

    input:
    val ready

    output:
    val true

    script:
    'exit 137'
}

process BUGGY {
    input:
    val ready

    script:
    // nf-core's own closure would retry this.
    'echo "Assertion failed: n > 0" >&2; exit 134'
}

// One after another, since each pod asks for a whole cpu. An ignored task emits nothing.
workflow {
    DRAINED(true) | HUNGRY | LATE | OPTIONAL | count | BUGGY
}
