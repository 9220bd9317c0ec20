# The two roles of one Terraform Cloud workspace. An administrator applies this once.

data "aws_iam_policy_document" "trust" {
  for_each = toset(["plan", "apply"])

  statement {
    actions = ["sts:AssumeRoleWithWebIdentity"]
    principals {
      type        = "Federated"
      identifiers = [var.oidc_provider_arn]
    }
    condition {
      test     = "StringEquals"
      variable = "app.terraform.io:aud"
      values   = ["aws.workload.identity"]
    }
    condition {
      test     = "StringEquals"
      variable = "app.terraform.io:sub"
      values   = ["organization:${var.organization}:project:${var.project}:workspace:${var.workspace}:run_phase:${each.key}"]
    }
  }
}

resource "aws_iam_role" "run" {
  for_each = data.aws_iam_policy_document.trust

  name               = "terraform-${var.workspace}-${each.key}"
  assume_role_policy = each.value.json
}

# An apply reads all that a plan does.
resource "aws_iam_role_policy" "read" {
  for_each = aws_iam_role.run

  name   = "efa-plan"
  role   = each.value.id
  policy = file("${path.module}/plan.json")
}

resource "aws_iam_role_policy" "write" {
  name   = "efa-apply"
  role   = aws_iam_role.run["apply"].id
  policy = file("${path.module}/apply.json")
}
