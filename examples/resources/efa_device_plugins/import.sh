# The id is the name of the cluster.
terraform import efa_device_plugins.main train
