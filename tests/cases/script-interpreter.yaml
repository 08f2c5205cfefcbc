# expect:
#   exit: 0
#   tasks: {shown: {status: succeeded}}
#   logs: {shown: "#!/bin/cat\nnot shell: $(A) $$ 'quoted'\n"}
defaults:
  image: busybox:1.36
tasks:
  - name: shown
    script: |
      #!/bin/cat
      not shell: $(A) $$ 'quoted'
