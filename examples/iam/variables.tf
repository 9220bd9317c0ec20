variable "oidc_provider_arn" {
  description = "The account's IAM identity provider for app.terraform.io."
  type        = string
}

variable "organization" {
  description = "The Terraform Cloud organization."
  type        = string
}

variable "project" {
  description = "The workspace's project."
  type        = string
  default     = "Default Project"
}

variable "workspace" {
  description = "The workspace that runs the efa provider."
  type        = string
}
