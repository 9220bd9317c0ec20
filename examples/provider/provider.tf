terraform {
  required_providers {
    efa = { source = "terraformproviderefa/efa" }
  }
}

provider "efa" {
  region = "us-east-2"

  default_tags {
    tags = { team = "research" }
  }
}
