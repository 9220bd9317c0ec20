data "efa_instance_type" "h200" {
  instance_type = "p5en.48xlarge"
}

output "zones" {
  value = data.efa_instance_type.h200.availability_zones
}

output "efas" {
  value = data.efa_instance_type.h200.efa_per_node
}
