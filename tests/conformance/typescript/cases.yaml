# What the SDK makes of the slips that TypeScript allows.
cases:
  - name: a forgotten `return` is named
    task: edge[nothing]
    failure: {exitStatus: 1}
    expect: {fault: error, message: 'must return retry(), ignore(), finish() or terminate(), not undefined'}
  - name: so are forgotten parentheses
    task: edge[uncalled]
    failure: {exitStatus: 1}
    expect: {fault: error, message: 'not the function retry'}
  - name: an amount is rounded
    task: edge[fraction]
    failure: {exitStatus: 1}
    expect: {action: retry, resources: {memory: 1536Mi}}
  - name: a negative amount is named
    task: edge[negative]
    failure: {exitStatus: 1}
    expect: {fault: error, message: '`memory` must be a number from 0, not -1'}
  - name: so is one that is no number
    task: edge[nan]
    failure: {exitStatus: 1}
    expect: {fault: error, message: '`disk` must be a number from 0, not NaN'}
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
  - name: an async strategy is refused
    task: edge[async]
    failure: {exitStatus: 1}
    expect: {fault: error, message: 'not a promise'}
  - name: half a character is replaced
    task: edge[half]
    failure: {exitStatus: 1}
    expect: {action: finish, note: "a\uFFFD"}
  - name: the engine's own error keeps its message
    task: edge[engine]
    failure: {exitStatus: 1}
    expect: {fault: error, message: 'TypeError: cannot read property'}
  - name: the console shows values
    task: edge[values]
    failure: {exitStatus: 1}
    labels: {team: lab}
    expect: {action: finish, log: ['seen 1 {"labels":{"team":"lab"}} undefined']}
