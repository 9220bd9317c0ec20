# These cases create a cluster and GPU nodes. Run them in the lab, which supplies the variables:
#
#   make lab CMD='cd examples/modules/training-cluster && terraform init && terraform test'

run "needs_a_node_for_dns" {
  command = plan

  variables {
    system_nodes = 0
  }

  expect_failures = [var.system_nodes]
}

run "host_names_are_known_at_plan" {
  command = plan

  variables {
    job = { name = "llama", image = "any", command = ["torchrun", "train.py"] }
  }

  assert {
    condition     = output.job_hostnames == tolist([for rank in range(2) : "llama-${rank}.llama.default.svc.cluster.local"])
    error_message = "The job should have one host name for each GPU node."
  }
}

run "whole_stack" {
  variables {
    node_labels  = { team = "nlp" }
    fabric_check = { collectives = [] }
    job          = { name = "llama", image = "lab.test/workload:1", command = ["true"], launcher = "none" }
  }

  assert {
    condition     = output.gpus_per_node == 8 && output.efa_per_node == 16
    error_message = "The hardware should come from the block's p5en.48xlarge."
  }

  assert {
    condition     = efa_node_labels.gpu.labels_all["skypilot.co/accelerator"] == "h200" && efa_node_labels.gpu.labels_all["team"] == "nlp"
    error_message = "The nodes should have the accelerator's label and ours."
  }

  assert {
    condition     = efa_fabric_check.gpu[0].status == "passed" && contains(["running", "succeeded"], efa_job.this[0].status)
    error_message = "The check should pass, and the job then start."
  }
}
