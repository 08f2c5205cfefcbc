# Items and variables keep their spelling.
# expect:
#   exit: 0
#   tasks:
#     word[007]: {status: succeeded}
#     word[no]: {status: succeeded}
#     word[1.10]: {status: succeeded}
#     number[0]: {status: succeeded}
#     number[1]: {status: succeeded}
#   logs:
#     word[007]: "word[007] 007 1 0x10\n"
#     word[no]: "word[no] no 1 0x10\n"
#     word[1.10]: "word[1.10] 1.10 1 0x10\n"
#     number[1]: "number[1] 1 1 true\n"
defaults:
  image: busybox:1.36
  script: echo "$RETRIAL_TASK $RETRIAL_ITEM $RETRIAL_ATTEMPT $MODE"
  env: {MODE: 0x10}
tasks:
  - {name: word, each: [007, no, 1.10]}
  - {name: number, count: 2, env: {MODE: true}}
