# The objects that examples/quickstart makes, written for hashicorp/aws and hashicorp/kubernetes.
terraform {
  required_providers {
    aws        = { source = "hashicorp/aws" }
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "subnet_ids" { type = list(string) }
variable "capacity_block_id" { type = string }
variable "image" { type = string }

locals {
  node_policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy"]
  services      = { cluster = "eks", system = "ec2", h200 = "ec2" }
  attachments   = concat([["cluster", "AmazonEKSClusterPolicy"]], setproduct(["system", "h200"], local.node_policies))
}

resource "aws_iam_role" "main" {
  for_each = local.services
  name     = "train-${each.key}"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "${each.value}.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy_attachment" "main" {
  count      = length(local.attachments)
  role       = aws_iam_role.main[local.attachments[count.index][0]].name
  policy_arn = "arn:aws:iam::aws:policy/${local.attachments[count.index][1]}"
}

resource "aws_eks_cluster" "main" {
  name     = "train"
  role_arn = aws_iam_role.main["cluster"].arn

  access_config {
    authentication_mode                         = "API"
    bootstrap_cluster_creator_admin_permissions = true
  }
  vpc_config {
    subnet_ids = var.subnet_ids
  }

  depends_on = [aws_iam_role_policy_attachment.main]
}

resource "aws_eks_node_group" "system" {
  cluster_name    = aws_eks_cluster.main.name
  node_group_name = "system"
  node_role_arn   = aws_iam_role.main["system"].arn
  subnet_ids      = var.subnet_ids
  instance_types  = ["m6i.large"]
  ami_type        = "AL2023_x86_64_STANDARD"

  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 1
  }
}

resource "aws_security_group" "efa" {
  name   = "train-h200"
  vpc_id = aws_eks_cluster.main.vpc_config[0].vpc_id

  ingress {
    protocol  = "-1"
    from_port = 0
    to_port   = 0
    self      = true
  }
  egress {
    protocol  = "-1"
    from_port = 0
    to_port   = 0
    self      = true
  }
}

resource "aws_launch_template" "gpu" {
  name          = "h200"
  instance_type = "p5en.48xlarge"

  instance_market_options {
    market_type = "capacity-block"
  }
  capacity_reservation_specification {
    capacity_reservation_target {
      capacity_reservation_id = var.capacity_block_id
    }
  }
  metadata_options {
    http_tokens = "required"
  }
  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      volume_size = 500
      volume_type = "gp3"
      encrypted   = true
    }
  }
  dynamic "network_interfaces" {
    for_each = concat([[0, 0], [0, 1]], [for card in range(1, 16) : [card, 0]])
    content {
      network_card_index = network_interfaces.value[0]
      device_index       = network_interfaces.value[1]
      interface_type     = network_interfaces.key == 0 ? "interface" : "efa-only"
      security_groups    = [aws_security_group.efa.id, aws_eks_cluster.main.vpc_config[0].cluster_security_group_id]
    }
  }
}

resource "aws_eks_node_group" "gpu" {
  cluster_name    = aws_eks_cluster.main.name
  node_group_name = "h200"
  node_role_arn   = aws_iam_role.main["h200"].arn
  subnet_ids      = [var.subnet_ids[0]]
  ami_type        = "AL2023_x86_64_NVIDIA"
  capacity_type   = "CAPACITY_BLOCK"
  labels = {
    "nvidia.com/gpu.present"        = "true"
    "vpc.amazonaws.com/efa.present" = "true"
    "skypilot.co/accelerator"       = "h200"
    "k8s.amazonaws.com/accelerator" = "nvidia-h200"
  }

  launch_template {
    id      = aws_launch_template.gpu.id
    version = aws_launch_template.gpu.latest_version
  }
  scaling_config {
    min_size     = 2
    desired_size = 2
    max_size     = 2
  }
  taint {
    key    = "nvidia.com/gpu"
    value  = "true"
    effect = "NO_SCHEDULE"
  }
}
