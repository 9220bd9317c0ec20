package policy

import "testing"

func TestAllows(t *testing.T) {
	statements, err := Parse(`{"Statement": [
		{"Effect": "Allow", "Action": ["ec2:Describe*", "eks:CreateCluster"], "Resource": "*"},
		{"Effect": "Deny", "Action": "ec2:DescribeImages", "Resource": "*"},
		{"Effect": "Allow", "Action": "iam:PassRole", "Resource": "arn:aws:iam::*:role/efa-*",
		 "Condition": {"StringEquals": {"iam:PassedToService": "eks.amazonaws.com"}}}]}`)
	if err != nil {
		t.Fatal(err)
	}
	pass := func(role, service string) Request {
		return Request{Action: "iam:PassRole", Resource: "arn:aws:iam::1:role/" + role, Context: map[string]string{"iam:PassedToService": service}}
	}
	for _, c := range []struct {
		request Request
		want    bool
	}{
		{Request{Action: "ec2:DescribeSubnets"}, true},
		{Request{Action: "EKS:createcluster"}, true},
		{Request{Action: "eks:CreateClusterX"}, false},
		{Request{Action: "ec2:DescribeImages"}, false},
		{pass("efa-cluster", "eks.amazonaws.com"), true},
		{pass("admin", "eks.amazonaws.com"), false},
		{pass("efa-cluster", "ec2.amazonaws.com"), false},
	} {
		if got := Allows(statements, c.request); got != c.want {
			t.Errorf("%+v: got %v", c.request, got)
		}
	}
}
