# For a Prometheus that runs in the cluster, and may list and watch pods.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: retrial
    # Otherwise the namespace of the controller's pod would replace that of the Jobs.
    honor_labels: true
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: app.kubernetes.io/name=retrial,app.kubernetes.io/component=controller
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: http, action: keep}
      - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
