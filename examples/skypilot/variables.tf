variable "subnet_ids" {
  description = "Private subnets of one VPC in at least two zones, one of them the capacity block's."
  type        = list(string)
}

variable "capacity_block_id" {
  description = "A capacity block with two free instances, such as cr-0123456789abcdef0."
  type        = string
}

variable "image" {
  description = "A container image with PyTorch, libfabric and aws-ofi-nccl."
  type        = string
}
