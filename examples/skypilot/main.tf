# Terraform owns the nodes and SkyPilot runs the jobs:
#
#   terraform output -raw kubeconfig > kubeconfig && export KUBECONFIG=$PWD/kubeconfig
#   terraform output -raw task > task.yaml
#   sky check kubernetes && sky launch task.yaml

# The module's efa_node_labels sets skypilot.co/accelerator, by which SkyPilot finds the GPUs.
module "cluster" {
  source = "../modules/training-cluster"

  subnet_ids        = var.subnet_ids
  capacity_block_id = var.capacity_block_id
}

output "kubeconfig" {
  description = "Access to the cluster, through the AWS CLI."
  value       = module.cluster.kubeconfig
}

output "task" {
  description = "A SkyPilot task that takes whole nodes, with all their EFAs."
  value = templatefile("${path.module}/task.yaml.tftpl", {
    image       = var.image
    accelerator = upper(module.cluster.accelerator)
    gpus        = module.cluster.gpus_per_node
    efas        = module.cluster.efa_per_node
  })
}
