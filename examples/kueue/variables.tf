variable "cluster_name" {
  description = "An EKS cluster with CoreDNS and the device plugins, such as the one from ../modules/training-cluster."
  type        = string
  default     = "train"
}

variable "node_group_name" {
  description = "A node group of at least two GPU nodes with EFA."
  type        = string
  default     = "gpu"
}

variable "namespace" {
  description = "An existing namespace."
  type        = string
  default     = "default"
}

variable "image" {
  description = "A container image with PyTorch, libfabric and aws-ofi-nccl."
  type        = string
}

variable "instance_type" {
  description = "The node group's instance type, from which the queue's quota follows."
  type        = string
  default     = "p5en.48xlarge"
}

variable "kueue_manifest" {
  description = "The path of manifests.yaml from release 0.17 or later at https://github.com/kubernetes-sigs/kueue/releases."
  type        = string
}
