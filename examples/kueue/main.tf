locals {
  nodes = 2
}

data "efa_instance_type" "gpu" {
  instance_type = var.instance_type
}

resource "efa_manifest" "kueue" {
  cluster_name = var.cluster_name
  yaml         = sensitive(file(var.kueue_manifest)) # keeps thousands of lines out of the plan
}

resource "efa_manifest" "queue" {
  cluster_name = var.cluster_name
  yaml = templatefile("${path.module}/queue.yaml.tftpl", {
    namespace  = var.namespace
    node_group = var.node_group_name
    gpus       = local.nodes * data.efa_instance_type.gpu.gpus_per_node
    efas       = local.nodes * data.efa_instance_type.gpu.efa_per_node
  })

  depends_on = [efa_manifest.kueue]
}

# Each job needs all the nodes. The apply returns with both queued, and Kueue starts one after the other.
resource "efa_job" "sweep" {
  for_each = { low = "0.0001", high = "0.001" }

  cluster_name    = var.cluster_name
  node_group_name = var.node_group_name
  namespace       = var.namespace
  name            = "rate-${each.key}"
  num_nodes       = local.nodes
  image           = var.image
  command         = ["torchrun", "train.py"]
  files           = { "train.py" = file("${path.module}/../quickstart/train.py") }
  env             = { LEARNING_RATE = each.value }
  labels          = { "kueue.x-k8s.io/queue-name" = "training" }

  depends_on = [efa_manifest.queue]
}
