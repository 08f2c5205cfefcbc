# What the strategy should answer. `retrial strategy test` checks it.
cases:
  - name: an ordinary error lets running tasks end
    failure: {exitStatus: 1}
    expect: finish

  - name: a lack of memory is logged, and left to `retryOn`
    task: align[liver]
    attempt: 2
    failure: {exitStatus: 137, terminationReason: OOMKilled}
    expect: {action: terminate, note: null, log: ["align[liver] ran out of memory on attempt 2"]}

  - name: the memory of an init container is not the task's
    failure: {exitStatus: 137, terminationReason: OOMKilled, container: fetch, started: false}
    expect: {action: finish, log: []}

  - name: exit status 104 is retried after a wait
    failure: {exitStatus: 104}
    expect: {action: retry, delay: 10s, note: a passing network error}

  - name: so is a reset in the log, and the wait doubles
    attempt: 3
    failure: {exitStatus: 1}
    logTail: |
      Downloading the reference
      curl: (56) Recv failure: Connection reset by peer
    expect: {action: retry, delay: 40s, note: a passing network error}

  - name: after three retries the task is given up
    attempt: 4
    failure: {exitStatus: 104}
    expect: {action: ignore, note: the network stayed down}

  - name: "`patience` sets how many"
    attempt: 2
    params: {patience: 1}
    failure: {exitStatus: 104}
    expect: ignore

  - name: an aborted launch goes to another node
    failure: {class: infrastructure, terminationReason: Evicted, node: node-7}
    expect: {action: retry, avoidNodes: [node-7]}

  - name: an aborted launch that had no node is left to retrial
    failure: {class: infrastructure, terminationReason: Unschedulable}
    expect: finish
