resource "efa_manifest" "team" {
  cluster_name = efa_cluster.main.id
  yaml         = <<-END
    apiVersion: v1
    kind: Namespace
    metadata:
      name: nlp
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: trainer
      namespace: nlp
  END
}

# JobSet, which efa_job needs for max_restarts: manifests.yaml from https://github.com/kubernetes-sigs/jobset/releases.
resource "efa_manifest" "jobset" {
  cluster_name = efa_cluster.main.id
  yaml         = sensitive(file(var.jobset_manifest)) # keeps thousands of lines out of the plan

  # Its controller needs a node without the GPU taint.
  depends_on = [efa_node_group.system]
}
