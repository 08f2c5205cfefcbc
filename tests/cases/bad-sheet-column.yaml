# expect:
#   exit: 2
#   says: [samples.csv, smple, "`sample`"]
defaults:
  image: busybox:1.36
tasks:
  - {name: good, script: "true"}
  - {name: a, script: "true", each: {csv: samples.csv, key: smple}}
