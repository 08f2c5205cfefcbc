# expect:
#   exit: 2
#   says: [absent.wasm]
defaults:
  image: busybox:1.36
tasks:
  - {name: good, script: "true"}
  - {name: a, script: "true", strategy: ./absent.wasm}
