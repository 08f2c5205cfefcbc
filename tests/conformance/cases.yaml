# What the conformance strategy answers in every language. The task's name chooses what it does: see README.md.
cases:
  - name: a bare retry
    task: retry
    failure: {exitStatus: 1}
    expect: {action: retry, note: null, log: []}
  - name: ignore
    task: ignore
    failure: {exitStatus: 1}
    expect: {action: ignore, note: as asked, log: []}
  - name: finish
    task: finish
    failure: {exitStatus: 1}
    expect: {action: finish, note: as asked, log: []}
  - name: terminate
    task: terminate
    failure: {exitStatus: 1}
    expect: {action: terminate, note: as asked, log: []}

  - name: an error keeps its message
    task: error
    failure: {exitStatus: 1}
    expect: {fault: error, message: no idea}
  # An SDK may catch an exception and return it as an error.
  - name: a panic keeps its message
    task: panic
    failure: {exitStatus: 1}
    expect: {fault: [trap, error], message: out of ideas}
  - name: an unknown extension is a fault
    task: extension
    failure: {exitStatus: 1}
    expect: {fault: invalidAnswer, message: colour}
  - name: what is printed becomes the log
    task: print
    failure: {exitStatus: 1}
    expect: {action: finish, log: [to stdout, to stderr]}

  - name: every change
    task: change
    failure: {exitStatus: 1, node: node-7}
    resources: {memory: 5Gi}
    expect:
      action: retry
      note: all changes
      delay: 1500ms
      resources: {memory: 10Gi, cpus: 2.5, disk: 10Gi, time: 2h, nvidia.com/gpu: 2}
      nodeSelector: {pool: big, spot: null}
      tolerations:
        - {key: gpu, value: "yes", effect: NoExecute, seconds: 60}
        - {key: any}
      env: {MODE: säfe ✓}
      avoidNodes: [node-7]
      log: []

  - name: no cause
    task: cause
    failure: {exitStatus: 1}
    expect: {action: retry, delay: 1ms, log: [cause - line -]}
  - name: a cause, its line and the earlier causes
    task: cause
    attempt: 4
    failure: {exitStatus: 1, cause: gpu-memory}
    causeLine: naïve ✓ %s out of memory
    history:
      - failure: {exitStatus: 1, cause: heap}
      - failure: {exitStatus: 1}
      - failure: {exitStatus: 1, cause: transient}
    expect:
      action: retry
      delay: 1ms
      log: [cause gpu-memory line naïve ✓ %s out of memory, past heap, past -, past transient]

  - name: all that can be absent is
    task: bare
    failure: {class: application, started: false}
    retriesLeft: unlimited
    expect:
      action: finish
      note: null
      log:
        - "failure exit=- reason=- aborted=false attempt=1 class=application limit=- started=false container=- aborts=0 task=bare group=bare item=- node=- message=- run-time-ms=- resources=-/-/-/-/[] selector=[]"
        - "params {}"
        - "labels []"
        - "log-tail -"
        - "retries-left -"
        - "ceilings -/-/-/-/[]"

  - name: zero and empty text are not absent
    task: zero
    failure: {class: infrastructure, terminationReason: Evicted, exitStatus: 0, message: "", runTime: 0s}
    retriesLeft: 0
    expect:
      action: finish
      note: null
      log:
        - "failure exit=0 reason=Evicted aborted=true attempt=1 class=infrastructure limit=- started=true container=- aborts=1 task=zero group=zero item=- node=- message= run-time-ms=0 resources=-/-/-/-/[] selector=[]"
        - "params {}"
        - "labels []"
        - "log-tail -"
        - "retries-left 0"
        - "ceilings -/-/-/-/[]"

  - name: every field and every import
    task: räkna[肝臓 🧬]
    attempt: 4
    aborts: 2
    failure:
      exitStatus: -1073741819
      terminationReason: OOMKilled
      started: false
      container: fetch
      node: node-7
      message: größer als erlaubt ✓
      runTime: 5000000001ms
    resources: {memory: 6442450945, cpus: 1.5, disk: 100Gi, time: 60d, nvidia.com/gpu: 2, hugepages-2Mi: 8Gi}
    nodeSelector: {zone: b, pool: spot}
    params: {list: [1, 2.5, null, true], text: 'é "🧬" \'}
    labels: {team: lab, example.com/empty: ""}
    logTail: naïve ✓ 🧬 %s end
    retriesLeft: 7
    resourceLimits: {memory: 64Gi, cpus: 16, disk: 1Ti, time: 100d, nvidia.com/gpu: 8}
    history:
      - failure: {class: infrastructure, terminationReason: Evicted, exitStatus: 0, node: node-1, runTime: 2s}
        attempt: 1
        aborts: 1
        resources: {memory: 5Gi, nvidia.com/gpu: 1}
        nodeSelector: {zone: a}
        action: retry
        note: försök igen
      - failure: {class: configuration, terminationReason: ErrImagePull, message: no such image}
        attempt: 1
        aborts: 1
        action: ignore
      - failure: {exitStatus: 137, terminationReason: DiskLimitExceeded}
        attempt: 2
        aborts: 2
        action: finish
      - failure: {exitStatus: 143, terminationReason: TimeLimitExceeded}
        attempt: 3
        aborts: 2
        action: terminate
        note: too slow
    expect:
      action: finish
      note: null
      log:
        - "failure exit=-1073741819 reason=OOMKilled aborted=false attempt=4 class=application limit=memory started=false container=fetch aborts=2 task=räkna[肝臓 🧬] group=räkna item=肝臓 🧬 node=node-7 message=größer als erlaubt ✓ run-time-ms=5000000001 resources=6442450945/1500/107374182400/5184000000/[hugepages-2Mi=8589934592,nvidia.com/gpu=2] selector=[pool=spot,zone=b]"
        - 'params {"list":[1,2.5,null,true],"text":"é \"🧬\" \\"}'
        - "labels [example.com/empty=,team=lab]"
        - "log-tail naïve ✓ 🧬 %s end"
        - "retries-left 7"
        - "ceilings 68719476736/16000/1099511627776/8640000000/[nvidia.com/gpu=8]"
        - "past retry försök igen"
        - "failure exit=0 reason=Evicted aborted=true attempt=1 class=infrastructure limit=- started=true container=- aborts=1 task=räkna[肝臓 🧬] group=räkna item=肝臓 🧬 node=node-1 message=- run-time-ms=2000 resources=5368709120/-/-/-/[nvidia.com/gpu=1] selector=[zone=a]"
        - "past ignore -"
        - "failure exit=- reason=ErrImagePull aborted=false attempt=1 class=configuration limit=- started=false container=- aborts=1 task=räkna[肝臓 🧬] group=räkna item=肝臓 🧬 node=- message=no such image run-time-ms=- resources=-/-/-/-/[] selector=[]"
        - "past finish -"
        - "failure exit=137 reason=DiskLimitExceeded aborted=false attempt=2 class=application limit=disk started=true container=- aborts=2 task=räkna[肝臓 🧬] group=räkna item=肝臓 🧬 node=- message=- run-time-ms=- resources=-/-/-/-/[] selector=[]"
        - "past terminate too slow"
        - "failure exit=143 reason=TimeLimitExceeded aborted=false attempt=3 class=application limit=time started=true container=- aborts=2 task=räkna[肝臓 🧬] group=räkna item=肝臓 🧬 node=- message=- run-time-ms=- resources=-/-/-/-/[] selector=[]"
