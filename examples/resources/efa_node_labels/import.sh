# CLUSTER/NODE_GROUP, then a colon and the keys of labels if there are any. The accelerator's need no mention.
terraform import efa_node_labels.gpu train/h200:team,tier

# Or CLUSTER/SELECTOR.
terraform import efa_node_labels.self_managed train/pool=research
