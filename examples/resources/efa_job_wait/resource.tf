resource "efa_job_wait" "train" {
  job_id   = efa_job.train.id
  timeouts = { create = "80h" }
}

# This job starts only once the training has succeeded.
resource "efa_job" "evaluate" {
  cluster_name    = efa_cluster.main.id
  node_group_name = efa_node_group.gpu.id
  name            = "evaluate"
  num_nodes       = 1
  image           = var.image
  command         = ["torchrun", "evaluate.py"]

  # Each new training run brings a new evaluation.
  run_id = efa_job_wait.train.id
}
