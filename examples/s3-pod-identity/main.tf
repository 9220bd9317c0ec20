# The agent on each node hands the role's credentials to pods that use the service account. No key is stored anywhere.
resource "aws_eks_addon" "pod_identity" {
  cluster_name = var.cluster_name
  addon_name   = "eks-pod-identity-agent"
}

resource "aws_iam_role" "trainer" {
  name_prefix = "trainer-"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Principal = { Service = "pods.eks.amazonaws.com" }, Action = ["sts:AssumeRole", "sts:TagSession"] }]
  })
}

resource "aws_iam_role_policy" "bucket" {
  role = aws_iam_role.trainer.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = "s3:ListBucket", Resource = "arn:aws:s3:::${var.bucket}" },
      { Effect = "Allow", Action = "s3:GetObject", Resource = "arn:aws:s3:::${var.bucket}/data/*" },
      { Effect = "Allow", Action = ["s3:PutObject", "s3:AbortMultipartUpload"], Resource = "arn:aws:s3:::${var.bucket}/results/*" },
    ]
  })
}

resource "efa_manifest" "service_account" {
  cluster_name = var.cluster_name
  yaml         = yamlencode({ apiVersion = "v1", kind = "ServiceAccount", metadata = { name = "trainer", namespace = var.namespace } })
}

resource "aws_eks_pod_identity_association" "trainer" {
  cluster_name    = var.cluster_name
  namespace       = var.namespace
  service_account = efa_manifest.service_account.objects[0].name
  role_arn        = aws_iam_role.trainer.arn
}

resource "efa_job" "train" {
  cluster_name    = var.cluster_name
  node_group_name = var.node_group_name
  namespace       = var.namespace
  name            = "s3"
  num_nodes       = 2
  image           = var.image
  launcher        = "none"
  env             = { BUCKET = var.bucket }

  command = ["sh", "-ec", <<-END
    aws s3 sync "s3://$BUCKET/data" /tmp/data
    ls -lR /tmp/data | aws s3 cp - "s3://$BUCKET/results/node-$NODE_RANK.txt"
  END
  ]

  # A pod gets the credentials only if the association exists when the pod is created.
  service_account_name = aws_eks_pod_identity_association.trainer.service_account
  depends_on           = [aws_eks_addon.pod_identity, aws_iam_role_policy.bucket]
}
