# The cluster and the group. For a group that other code made, set node_role_arn to its role:
# leaving it out plans a replacement.
terraform import efa_node_group.gpu train/h200
