# One process on each node drives all of its GPUs.
resource "efa_job" "train" {
  cluster_name    = var.cluster_name
  node_group_name = var.node_group_name
  namespace       = var.namespace
  name            = "jax"
  num_nodes       = 2
  image           = var.image
  launcher        = "jax"
  command         = ["python", "train.py"]
  files           = { "train.py" = file("${path.module}/train.py") }
}

resource "efa_job_wait" "train" {
  job_id = efa_job.train.id
}
