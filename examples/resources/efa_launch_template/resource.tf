# The instance type and market come from the block.
resource "efa_launch_template" "gpu" {
  cluster_name            = efa_cluster.main.id
  name                    = "h200"
  capacity_reservation_id = var.capacity_block_id
}

# On-demand or spot nodes, in a cluster placement group that the template owns.
resource "efa_launch_template" "on_demand" {
  cluster_name     = efa_cluster.main.id
  name             = "l40s"
  instance_type    = "g6e.48xlarge"
  root_volume_size = 1000
  tags             = { team = "vision" }

  user_data = <<-EOT
    #!/bin/bash
    dnf install --assumeyes lustre-client
  EOT
}
