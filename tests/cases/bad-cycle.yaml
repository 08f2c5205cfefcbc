# expect:
#   exit: 2
#   says: [bad-cycle.yaml, hen, egg]
defaults:
  image: busybox:1.36
tasks:
  - {name: good, script: "true"}
  - {name: hen, script: "true", needs: [egg]}
  - {name: egg, script: "true", needs: [hen]}
