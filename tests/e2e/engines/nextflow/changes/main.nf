process change {
    container 'busybox:1.36'
    memory 100.MB
    pod toleration: [key: 'own', operator: 'Exists']
    pod nodeSelector: 'kubernetes.io/os=linux'

    script:
    'exit 1'
}

workflow {
    change()
}
