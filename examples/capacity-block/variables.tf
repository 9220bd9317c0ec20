variable "capacity_block_id" {
  description = "A capacity block, which need not have started, such as cr-0123456789abcdef0."
  type        = string
}

variable "nodes" {
  description = "How many of the block's instances to use."
  type        = number
  default     = 2
}

variable "image" {
  description = "A container image with PyTorch, libfabric and aws-ofi-nccl."
  type        = string
}

variable "zones" {
  description = "The zones that get a private subnet. Include every zone in which you may buy a block."
  type        = list(string)
  default     = ["us-east-2a", "us-east-2b", "us-east-2c"]
}
