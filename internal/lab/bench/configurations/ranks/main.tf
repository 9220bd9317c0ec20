terraform {
  required_providers {
    efa = {
      source = "terraformproviderefa/efa"
    }
  }
}

variable "expected_ranks" {
  type    = number
  default = null
}

data "efa_job_peers" "wide" {
  cluster_name = "scale"
  name         = "wide"
}

resource "terraform_data" "order" {
  count = var.expected_ranks == null ? 0 : 1

  lifecycle {
    precondition {
      condition = length(data.efa_job_peers.wide.peers) == var.expected_ranks && alltrue([
        for rank, peer in data.efa_job_peers.wide.peers :
        peer.node_rank == rank && startswith(peer.hostname, "wide-${rank}.") && startswith(peer.pod_name, "wide-${rank}-")
      ])
      error_message = "A peer is missing or out of place."
    }
  }
}
