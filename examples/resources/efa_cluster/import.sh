# By name. For a cluster that other code made, set role_arn, and encryption_key_arn if it has a key,
# to the cluster's own: leaving either out plans a replacement.
terraform import efa_cluster.main train
