resource "efa_job" "train" {
  cluster_name    = var.cluster_name
  node_group_name = var.node_group_name
  namespace       = var.namespace
  name            = "ranks"
  num_nodes       = 2
  image           = var.image
  launcher        = "none"
  command         = ["sh", "-c", "echo node rank $NODE_RANK of $NUM_NODES"]
}

data "efa_job_peers" "train" {
  cluster_name = efa_job.train.cluster_name
  namespace    = efa_job.train.namespace
  name         = efa_job.train.name
}

module "monitoring" {
  source = "../modules/rank-config"

  rank_map = data.efa_job_peers.train.rank_map
}

output "scrape_targets" {
  description = "What Prometheus needs to find each rank."
  value       = module.monitoring.scrape_targets
}

output "instances" {
  description = "The EC2 instance under each rank. It is null for a rank that has no node yet."
  value       = data.efa_job_peers.train.peers[*].instance_id
}
