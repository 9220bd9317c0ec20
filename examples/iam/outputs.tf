output "plan_role_arn" {
  description = "For TFC_AWS_PLAN_ROLE_ARN, and for efa_cluster's viewer_principal_arns."
  value       = aws_iam_role.run["plan"].arn
}

output "apply_role_arn" {
  description = "For TFC_AWS_APPLY_ROLE_ARN."
  value       = aws_iam_role.run["apply"].arn
}
