data "efa_job_peers" "train" {
  cluster_name = efa_job.train.cluster_name
  namespace    = efa_job.train.namespace
  name         = efa_job.train.name
}

output "instance_of_each_rank" {
  value = data.efa_job_peers.train.peers[*].instance_id
}
