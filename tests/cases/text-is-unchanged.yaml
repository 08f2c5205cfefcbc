# Kubernetes would expand $(NAME) and $$, and a shell the rest.
# expect:
#   exit: 0
#   tasks:
#     arguments: {status: succeeded}
#     variables: {status: succeeded}
#     script: {status: succeeded}
#     'item[$(A) $$ "it''s"; `id`]': {status: succeeded}
#   logs:
#     arguments: "<$(A)><$$><$$(A)><$A><it's \"so\"><two\nlines><><é \\n *>"
#     variables: "<$(A)><$$ $$$><it's \"so\"\n`id`\n><>"
#     script: "$(A) $$ \"so\" \\n\nEOF\n"
#     'item[$(A) $$ "it''s"; `id`]': "<$(A) $$ \"it's\"; `id`>"
defaults:
  image: busybox:1.36
  env: {A: expanded}
tasks:
  - name: arguments
    command: [printf, "<%s>", $(A), $$, $$(A), $A, it's "so", "two\nlines", "", 'é \n *']
  - name: variables
    env: {B: $(A), C: $$ $$$, D: "it's \"so\"\n`id`\n", E: ""}
    script: printf '<%s>' "$B" "$C" "$D" "$E"
  - name: script
    script: |
      cat <<'END'
      $(A) $$ "so" \n
      EOF
      END
  - name: item
    each: ['$(A) $$ "it''s"; `id`']
    script: printf '<%s>' "$RETRIAL_ITEM"
