terraform {
  required_providers {
    efa = {
      source = "terraformproviderefa/efa"
    }
  }
}

variable "subnet_ids" { type = list(string) }

variable "group_sizes" {
  type    = list(number)
  default = []
}

resource "efa_cluster" "main" {
  name       = "scale"
  subnet_ids = var.subnet_ids
}

resource "efa_node_group" "system" {
  cluster_name  = efa_cluster.main.id
  name          = "system"
  instance_type = "m6i.large"
  desired_size  = 1
}

resource "efa_launch_template" "gpu" {
  cluster_name  = efa_cluster.main.id
  name          = "h200"
  instance_type = "p5en.48xlarge"
}

resource "efa_node_group" "gpu" {
  count                   = length(var.group_sizes)
  cluster_name            = efa_cluster.main.id
  name                    = "pool-${count.index}"
  launch_template_id      = efa_launch_template.gpu.id
  launch_template_version = efa_launch_template.gpu.version
  subnet_ids              = [var.subnet_ids[0]]
  desired_size            = var.group_sizes[count.index]
  labels                  = { pool = "wide", "lab.test/devices" = "true" }
}

output "launch_template_id" { value = efa_launch_template.gpu.id }
