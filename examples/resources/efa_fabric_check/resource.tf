resource "efa_fabric_check" "gpu" {
  cluster_name              = efa_cluster.main.id
  node_group_name           = efa_node_group.gpu.id
  min_bus_gbytes_per_second = 350

  # Check again whenever the nodes are rolled or added to.
  triggers = {
    template = efa_launch_template.gpu.version
    nodes    = efa_node_group.gpu.desired_size
  }

  depends_on = [efa_node_group.system, efa_device_plugins.main]
}

output "fabric" {
  value = efa_fabric_check.gpu.report
}
