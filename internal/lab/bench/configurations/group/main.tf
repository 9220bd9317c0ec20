terraform {
  required_providers {
    efa = {
      source = "terraformproviderefa/efa"
    }
  }
}

variable "nodes" { type = number }
variable "launch_template_id" { type = string }

resource "efa_node_group" "gpu" {
  cluster_name            = "scale"
  name                    = "nodes-${var.nodes}"
  launch_template_id      = var.launch_template_id
  launch_template_version = 1
  desired_size            = var.nodes
}
