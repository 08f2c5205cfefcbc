# expect:
#   exit: 0
#   tasks:
#     align[liver]: {status: succeeded}
#     align[lung]: {status: ignored}
#     sort[liver]: {status: succeeded}
#     sort[lung]: {status: skipped, launches: []}
#     all: {status: skipped, launches: []}
#     some: {status: succeeded}
defaults:
  image: busybox:1.36
tasks:
  - {name: align, each: [liver, lung], script: test "$RETRIAL_ITEM" = liver, strategy: ignore}
  - {name: sort, each: [liver, lung], needs: ["align[item]"], script: "true"}
  - {name: all, needs: [sort], script: "true"}
  - {name: some, needs: [{task: sort, partial: true}], script: "true"}
