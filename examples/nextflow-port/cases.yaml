cases:
  - name: a lack of memory is retried
    failure: {terminationReason: OOMKilled}
    expect: {action: retry}
  - name: the wait for a busy archive doubles
    failure: {exitStatus: 75}
    attempt: 3
    expect: {action: retry, delay: 800ms}
  - name: a corrupt sample is left out
    task: count-reads[S066]
    failure: {exitStatus: 65}
    expect: {action: ignore, note: S066 is corrupt}
  - name: a bug ends the run
    failure: {exitStatus: 1}
    expect: {action: finish}
