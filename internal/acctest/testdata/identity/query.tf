# What a query has to find and write out again. The cluster "fixture", with its groups and template, is other code's.

resource "efa_cluster" "main" {
  name                  = "train"
  subnet_ids            = local.subnet_ids
  viewer_principal_arns = [local.plan_role]
  enabled_log_types     = ["api"]
  private_access_cidrs  = ["10.0.0.0/16"]
  tags                  = { team = "nlp", empty = "" }
}

resource "efa_launch_template" "block" {
  cluster_name            = efa_cluster.main.id
  name                    = "research/block"
  capacity_reservation_id = local.later_block
  user_data               = "#!/bin/bash\necho \"$${HOME}\" 100%%{\n"
  tags                    = { team = "nlp" }
}

resource "efa_launch_template" "unused" {
  cluster_name     = efa_cluster.main.id
  name             = "unused"
  instance_type    = "p5.4xlarge"
  root_volume_size = 100
  user_data        = <<-JSON
    { "apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": { "kubelet": { "flags": ["--v=2"] } } }
  JSON
}

resource "efa_node_group" "block" {
  cluster_name            = efa_cluster.main.id
  name                    = "block"
  launch_template_id      = efa_launch_template.block.id
  launch_template_version = efa_launch_template.block.version
  desired_size            = 2
  labels                  = { team = "nlp" }
  taints                  = [{ key = "research", effect = "PreferNoSchedule" }]
  tags                    = { team = "nlp" }
}

resource "efa_node_group" "system" {
  cluster_name  = efa_cluster.main.id
  name          = "system"
  instance_type = "m6i.large"
  desired_size  = 0
  max_size      = 3
  tags          = { team = "speech" }
}

resource "efa_job" "running" {
  cluster_name    = local.cluster_name
  namespace       = local.namespace
  node_group_name = local.group
  name            = "running"
  num_nodes       = 1
  gpus_per_node   = 1
  image           = local.image
  command         = ["torchrun", "train.py", ""]
  files           = { "train.py" = "print('$${x}')\r\n", "settings.json" = "{ \"rate\": 0.1 }" }
  env             = { RATE = "0.1", EMPTY = "" }
  volumes         = [{ mount_path = "/data", host_path = "/mnt/shared", sub_path = "" }]
  annotations     = { "lab.test/hold" = "Running" }
  pod_patch       = "{ \"spec\": { \"tolerations\": [{ \"operator\": \"Exists\" }] } }\n"
  run_id          = ""
  timeouts        = { create = "20m" }
}

resource "efa_job" "finished" {
  cluster_name    = local.cluster_name
  node_group_name = local.group
  name            = "finished"
  num_nodes       = 1
  gpus_per_node   = 1
  image           = local.image
  command         = ["torchrun", "train.py"]
  run_id          = "{ \"seed\": 12345678901234567891, \"rate\": 1e-4, \"note\": \"a<b\" }"
}

resource "efa_job_wait" "finished" { job_id = efa_job.finished.id }

resource "efa_job" "encoded" {
  cluster_name    = local.cluster_name
  node_group_name = local.group
  name            = "encoded"
  num_nodes       = 1
  gpus_per_node   = 1
  image           = local.image
  command         = ["torchrun", "train.py"]
  pod_patch       = jsonencode({ spec = { tolerations = [{ operator = "Exists" }] } })
  run_id          = "1.0"
}

resource "efa_job_wait" "encoded" { job_id = efa_job.encoded.id }
