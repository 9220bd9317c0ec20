resource "efa_node_labels" "gpu" {
  cluster_name    = efa_cluster.main.id
  node_group_name = efa_node_group.gpu.id
  labels          = { team = "nlp", tier = "reserved" }
}

# Nodes that no managed group holds.
resource "efa_node_labels" "self_managed" {
  cluster_name  = efa_cluster.main.id
  node_selector = { pool = "research" }
}
