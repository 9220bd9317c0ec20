resource "efa_device_plugins" "main" {
  cluster_name = efa_cluster.main.id
}

# In a cluster where NVIDIA's GPU Operator offers the GPUs, and images come from a mirror.
resource "efa_device_plugins" "efa_only" {
  cluster_name = "research"
  efa          = { image = "registry.example.com/eks/aws-efa-k8s-device-plugin:v0.5.20" }
  nvidia       = { enabled = false }
}
