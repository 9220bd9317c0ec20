# A module downstream of a job. It knows nothing of the provider: it takes the rank map as plain data.

variable "rank_map" {
  description = "Each node's host name and its rank, as efa_job_peers gives them."
  type        = map(number)
}

variable "metrics_port" {
  description = "The port on which each node of the job serves its metrics."
  type        = number
  default     = 9400
}

locals {
  # A map iterates in the order of its keys, in which job-10 comes before job-2.
  host_of = { for host, rank in var.rank_map : rank => host }
  hosts   = [for rank in range(length(var.rank_map)) : local.host_of[rank]]
}

output "scrape_targets" {
  description = "Prometheus file-based service discovery, with each node labelled by its rank."
  value = jsonencode([
    for rank, host in local.hosts : { targets = ["${host}:${var.metrics_port}"], labels = { node_rank = tostring(rank) } }
  ])
}
