# The sheet is as a spreadsheet saves it, with a byte order mark, CRLF and quotes.
# expect:
#   exit: 0
#   tasks:
#     align[liver]: {status: succeeded}
#     align[lung]: {status: succeeded}
#   logs:
#     align[liver]: "liver|liver.fq|fresh, \"good\"\n"
#     align[lung]: "lung|007|$(HOME) é\n"
defaults:
  image: busybox:1.36
tasks:
  - name: align
    each: {csv: samples.csv, key: sample}
    script: printf '%s|%s|%s\n' "$RETRIAL_ITEM" "$reads" "$remark"
