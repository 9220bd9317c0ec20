# CLUSTER/NAMESPACE/NAME, for a job that efa_job made
terraform import efa_job.train train/default/llama
