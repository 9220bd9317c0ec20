output "capacity" {
  description = "Where and when the nodes run."
  value = {
    status       = efa_node_group.gpu.status
    zone         = efa_node_group.gpu.availability_zone
    starts_at    = efa_node_group.gpu.starts_at
    usable_until = efa_node_group.gpu.usable_until
  }
}

output "job_status" {
  description = "The job's status at the last apply or refresh."
  value       = efa_job.train.status
}
