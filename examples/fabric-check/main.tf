module "cluster" {
  source = "../modules/training-cluster"

  subnet_ids        = var.subnet_ids
  capacity_block_id = var.capacity_block_id
}

resource "efa_fabric_check" "gpu" {
  cluster_name              = module.cluster.cluster_name
  node_group_name           = module.cluster.node_group_name
  collectives               = ["all_reduce", "all_gather", "reduce_scatter"]
  min_bus_gbytes_per_second = var.min_bus_gbytes_per_second
}

# A failed check stops the apply here, with the nodes kept and the job not started.
resource "efa_job" "train" {
  cluster_name    = module.cluster.cluster_name
  node_group_name = module.cluster.node_group_name
  name            = "llama"
  num_nodes       = 2
  image           = var.image
  command         = ["torchrun", "train.py"]
  files           = { "train.py" = file("${path.module}/../quickstart/train.py") }

  depends_on = [efa_fabric_check.gpu]
}

output "report" {
  description = "The bandwidth of each collective."
  value       = efa_fabric_check.gpu.report
}
