terraform {
  required_providers {
    efa = {
      source = "terraformproviderefa/efa"
    }
  }
}

variable "nodes" { type = number }
variable "image" { type = string }

resource "efa_job" "wide" {
  cluster_name  = "scale"
  node_selector = { pool = "wide" }
  name          = "wide"
  num_nodes     = var.nodes
  image         = var.image
  command       = ["torchrun", "train.py"]
  start_timeout = "1h"
  annotations   = { "lab.test/hold" = "Running" }
}
