process GROWS {
    // Both tasks have one tag, and each needs all three retries.
    tag 'sample'

    input:
    val part

    script:
    // To read `maxRetries`, Nextflow evaluates the errorStrategy before there is a failure.
    "test ${task.memory.toMega()} -ge 800 || exit 137 # ${part} ${task.maxRetries}"
}

process FILLS {
    disk 1.GB

    script:
    "test ${task.disk.toGiga()} -ge 2 || { echo 'cp: write error: No space left on device' >&2; exit 1; }"
}

process LATE {
    time { task.attempt == 1 ? 1.s : 1.h }
    ext retrial: [params: [factor: 600]]

    script:
    "sleep ${task.attempt == 1 ? 120 : 0}"
}

process CAPPED {
    script:
    'exit 137'
}

process BUDGETED {
    script:
    'exit 137'
}

process FORMULA {
    memory { 100.MB * task.attempt * task.attempt }

    script:
    "test ${task.attempt} = 3"
}

process LABELLED {
    label 'error_ignore'

    script:
    'exit 137'
}

process OWN {
    errorStrategy { task.attempt == 1 ? 'retry' : 'ignore' }

    script:
    'exit 137'
}

process NO_OUTPUT {
    output:
    path 'missing.txt'

    script:
    'true'
}

process HOSTILE {
    tag { text }

    input:
    val text

    script:
    "cat ${projectDir}/hostile.log >&2; exit 1"
}

workflow {
    GROWS(channel.of(1, 2))
    FILLS()
    LATE()
    CAPPED()
    BUDGETED()
    FORMULA()
    LABELLED()
    OWN()
    NO_OUTPUT()
    HOSTILE(file("${projectDir}/hostile.tag").getText('UTF-8'))
}
