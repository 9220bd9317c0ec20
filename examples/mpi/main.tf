# Rank 0 runs the command; the other pods serve ssh until it ends. mpirun finds the hosts by itself,
# starts one process for each GPU, and needs no -x: every process sees the whole environment.
resource "efa_job" "hello" {
  cluster_name    = var.cluster_name
  node_group_name = var.node_group_name
  namespace       = var.namespace
  name            = "mpi"
  num_nodes       = 2
  image           = var.image
  launcher        = "mpi"
  command         = ["mpirun", "--bind-to", "none", "./hello.sh"]
  env             = { GREETING = "hello" }

  files = {
    "hello.sh" = <<-END
      #!/bin/sh
      echo "$GREETING from process $OMPI_COMM_WORLD_RANK of $OMPI_COMM_WORLD_SIZE on node rank $NODE_RANK"
    END
  }
}

resource "efa_job_wait" "hello" {
  job_id = efa_job.hello.id
}
