# What the SDK makes of the slips that Python allows.
cases:
  - name: a forgotten `return` is named
    task: edge[nothing]
    failure: {exitStatus: 1}
    expect: {fault: error, message: 'must return retry(), ignore(), finish() or terminate(), not None'}
  - name: so are forgotten parentheses
    task: edge[uncalled]
    failure: {exitStatus: 1}
    expect: {fault: error, message: 'not <function retry'}
  - name: an amount is rounded
    task: edge[fraction]
    failure: {exitStatus: 1}
    expect: {action: retry, resources: {memory: 1536Mi}}
  - name: a negative amount is named
    task: edge[negative]
    failure: {exitStatus: 1}
    expect: {fault: error, message: '`memory` must be a whole number from 0, not -1'}
  - name: so is one that is no number
    task: edge[nan]
    failure: {exitStatus: 1}
    expect: {fault: error, message: '`disk` must be a finite number, not nan'}
  - name: a number is no text
    task: edge[number]
    failure: {exitStatus: 1}
    expect: {fault: error, message: '`env[THREADS]` must be text, not 4'}
  - name: a param of 0 is not the default
    task: edge[param]
    failure: {exitStatus: 1}
    params: {patience: 0}
    expect: {action: finish, note: "0"}
  - name: a param of another kind is named
    task: edge[param]
    failure: {exitStatus: 1}
    params: {patience: true}
    expect: {fault: error, message: 'params.patience: expected a number, not true'}
  - name: so are params that are no map
    task: edge[param]
    failure: {exitStatus: 1}
    params: [1]
    expect: {fault: error, message: 'params: expected a map, not [1]'}
  - name: a number is no duration
    task: edge[seconds]
    failure: {exitStatus: 1}
    expect: {fault: error, message: '`after` must be a timedelta from 0, not 10'}
  - name: one node's name is not split into letters
    task: edge[one-node]
    failure: {exitStatus: 1}
    expect: {action: retry, avoidNodes: [node-7]}
  - name: an exception in a library points to the strategy's line
    task: edge[library]
    failure: {exitStatus: 1}
    expect: {fault: trap, message: '(char 1) (at strategy.py:'}
  - name: a late import gets its cure
    task: edge[late-import]
    failure: {exitStatus: 1}
    expect: {fault: trap, message: 'import it at the top of strategy.py'}
  - name: an exit keeps its message
    task: edge[exit]
    failure: {exitStatus: 1}
    expect: {fault: trap, message: 'SystemExit: enough'}
  - name: a line with no end is not lost
    task: edge[unended]
    failure: {exitStatus: 1}
    expect: {action: finish, log: [no newline]}
