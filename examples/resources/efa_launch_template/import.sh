# The cluster, and the template's name or id. The latest version is taken.
terraform import efa_launch_template.gpu train/h200
