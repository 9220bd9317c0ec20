data "aws_eks_cluster_auth" "main" {
  name = aws_eks_cluster.main.id
}

provider "kubernetes" {
  host                   = aws_eks_cluster.main.endpoint
  cluster_ca_certificate = base64decode(aws_eks_cluster.main.certificate_authority[0].data)
  token                  = data.aws_eks_cluster_auth.main.token
}

resource "kubernetes_daemon_set_v1" "plugin" {
  for_each = {
    efa    = { label = "vpc.amazonaws.com/efa.present", image = "lab.test/aws-efa-k8s-device-plugin:1" }
    nvidia = { label = "nvidia.com/gpu.present", image = "lab.test/k8s-device-plugin:1" }
  }
  wait_for_rollout = false

  metadata {
    name      = "${each.key}-device-plugin"
    namespace = "kube-system"
  }
  spec {
    selector {
      match_labels = { name = each.key }
    }
    template {
      metadata {
        labels = { name = each.key }
      }
      spec {
        node_selector       = { (each.value.label) = "true" }
        priority_class_name = "system-node-critical"
        toleration {
          operator = "Exists"
        }
        container {
          name  = "plugin"
          image = each.value.image
          volume_mount {
            name       = "sockets"
            mount_path = "/var/lib/kubelet/device-plugins"
          }
        }
        volume {
          name = "sockets"
          host_path {
            path = "/var/lib/kubelet/device-plugins"
          }
        }
      }
    }
  }
}

resource "kubernetes_config_map_v1" "files" {
  metadata {
    name = "llama"
  }
  data = { "train.py" = "print('a simulated node runs nothing')" }
}

resource "kubernetes_service_v1" "ranks" {
  metadata {
    name = "llama"
  }
  spec {
    cluster_ip                  = "None"
    publish_not_ready_addresses = true
    selector                    = { job-name = "llama" }
  }
}

resource "kubernetes_job_v1" "train" {
  wait_for_completion = true

  metadata {
    name = "llama"
  }
  spec {
    completion_mode = "Indexed"
    completions     = 2
    parallelism     = 2
    backoff_limit   = 0
    template {
      metadata {}
      spec {
        subdomain      = kubernetes_service_v1.ranks.metadata[0].name
        restart_policy = "Never"
        node_selector  = { "eks.amazonaws.com/nodegroup" = aws_eks_node_group.gpu.node_group_name }
        toleration {
          key      = "nvidia.com/gpu"
          operator = "Exists"
        }
        container {
          name        = "main"
          image       = var.image
          command     = ["sh", "-c", "torchrun --node-rank=$JOB_COMPLETION_INDEX train.py"]
          working_dir = "/workspace"
          dynamic "env" {
            for_each = {
              PET_NNODES = 2, PET_NPROC_PER_NODE = 8, PET_MASTER_ADDR = "llama-0.llama", PET_MASTER_PORT = 29500
              NCCL_NET   = "AWS Libfabric", FI_PROVIDER = "efa", FI_EFA_USE_HUGE_PAGE = 0
            }
            content {
              name  = env.key
              value = env.value
            }
          }
          resources {
            requests = { memory = "256Mi" }
            limits   = { "nvidia.com/gpu" = 8, "vpc.amazonaws.com/efa" = 16, "hugepages-2Mi" = "5Gi" }
          }
          volume_mount {
            name       = "files"
            mount_path = "/workspace"
          }
          volume_mount {
            name       = "shm"
            mount_path = "/dev/shm"
          }
        }
        volume {
          name = "files"
          config_map {
            name = kubernetes_config_map_v1.files.metadata[0].name
          }
        }
        volume {
          name = "shm"
          empty_dir {
            medium = "Memory"
          }
        }
      }
    }
  }

  timeouts {
    create = "5m"
  }

  depends_on = [aws_eks_node_group.system, kubernetes_daemon_set_v1.plugin]
}
