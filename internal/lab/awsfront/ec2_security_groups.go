package awsfront

import (
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/google/uuid"
)

// groupText is what EC2 takes as a security group's name or description, or a rule's description.
var groupText = regexp.MustCompile(`^[a-zA-Z0-9 ._\-:/()#,@\[\]+=&;{}!$*]{0,255}$`)

var missingGroup = missingID("InvalidGroup.NotFound", "security group")

func (r *request) createSecurityGroup(in *ec2.CreateSecurityGroupInput) (*ec2.CreateSecurityGroupOutput, error) {
	name := aws.ToString(in.GroupName)
	if idPrefix(name) == "sg" {
		return nil, invalidValue("Value (%s) for parameter GroupName is invalid. Group names may not be in the format sg-*.", name)
	}
	if !groupText.MatchString(name) || !groupText.MatchString(aws.ToString(in.Description)) {
		return nil, invalidValue("Invalid security group name or description. Valid ones match %s", groupText)
	}
	if _, err := tagsAtCreate(in.TagSpecifications, ec2types.ResourceTypeSecurityGroup); err != nil {
		return nil, err
	}
	if in.VpcId != nil {
		if _, err := r.ec2.DescribeVpcs(r.ctx, &ec2.DescribeVpcsInput{VpcIds: []string{*in.VpcId}}); err != nil {
			return nil, err
		}
	}
	out, err := r.ec2.CreateSecurityGroup(r.ctx, in)
	if err == nil {
		r.born(missingGroup(*out.GroupId), *out.GroupId, name)
	}
	return out, err
}

func (r *request) authorizeSecurityGroupIngress(in *ec2.AuthorizeSecurityGroupIngressInput) (*ec2.AuthorizeSecurityGroupIngressOutput, error) {
	if err := checkRuleDescriptions(in.IpPermissions); err != nil {
		return nil, err
	}
	return r.ec2.AuthorizeSecurityGroupIngress(r.ctx, in)
}

func (r *request) authorizeSecurityGroupEgress(in *ec2.AuthorizeSecurityGroupEgressInput) (*ec2.AuthorizeSecurityGroupEgressOutput, error) {
	if err := checkRuleDescriptions(in.IpPermissions); err != nil {
		return nil, err
	}
	return r.ec2.AuthorizeSecurityGroupEgress(r.ctx, in)
}

func checkRuleDescriptions(rules []ec2types.IpPermission) error {
	for _, rule := range rules {
		descriptions := append(
			each(rule.UserIdGroupPairs, func(p ec2types.UserIdGroupPair) *string { return p.Description }),
			each(rule.IpRanges, func(r ec2types.IpRange) *string { return r.Description })...)
		if slices.ContainsFunc(descriptions, func(d *string) bool { return !groupText.MatchString(aws.ToString(d)) }) {
			return invalidValue("Invalid rule description. Valid descriptions match %s", groupText)
		}
	}
	return nil
}

func (r *request) deleteSecurityGroup(in *ec2.DeleteSecurityGroupInput) (*ec2.DeleteSecurityGroupOutput, error) {
	return &ec2.DeleteSecurityGroupOutput{Return: new(true), GroupId: in.GroupId}, r.removeSecurityGroup(aws.ToString(in.GroupId))
}

// removeSecurityGroup deletes a group unless an interface or another group's rule uses it.
func (a *Account) removeSecurityGroup(id string) error {
	groups, err := a.securityGroups()
	if err != nil {
		return err
	}
	used := slices.ContainsFunc(groups, func(g ec2types.SecurityGroup) bool { return *g.GroupId != id && refersTo(g, id) })
	for _, eni := range a.interfaces {
		used = used || slices.Contains(eni.groups, id)
	}
	if used {
		return refuse("DependencyViolation", "resource %s has a dependent object", id)
	}
	_, err = a.ec2.DeleteSecurityGroup(a.ctx, &ec2.DeleteSecurityGroupInput{GroupId: &id})
	return err
}

func refersTo(group ec2types.SecurityGroup, id string) bool {
	return slices.ContainsFunc(slices.Concat(group.IpPermissions, group.IpPermissionsEgress), func(rule ec2types.IpPermission) bool {
		return slices.ContainsFunc(rule.UserIdGroupPairs, func(p ec2types.UserIdGroupPair) bool { return aws.ToString(p.GroupId) == id })
	})
}

// securityGroups returns the groups with the given ids, or all.
func (a *Account) securityGroups(ids ...string) ([]ec2types.SecurityGroup, error) {
	out, err := a.ec2.DescribeSecurityGroups(a.ctx, &ec2.DescribeSecurityGroupsInput{GroupIds: ids})
	if err != nil {
		return nil, err
	}
	return out.SecurityGroups, nil
}

// createClusterGroup makes the security group that EKS gives a cluster: open to itself, and outward.
func (a *Account) createClusterGroup(cluster string, vpc *string) (*string, error) {
	name := "eks-cluster-sg-" + cluster + "-" + uuid.NewString()[:8]
	tags := map[string]string{"Name": name, "kubernetes.io/cluster/" + cluster: "owned", "aws:eks:cluster-name": cluster}
	out, err := a.ec2.CreateSecurityGroup(a.ctx, &ec2.CreateSecurityGroupInput{
		GroupName: &name, VpcId: vpc, Description: new("EKS created security group for the control plane and managed workloads."),
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeSecurityGroup, Tags: tagList(tags)}},
	})
	if err != nil {
		return nil, err
	}
	self := []ec2types.IpPermission{{IpProtocol: new("-1"), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: out.GroupId}}}}
	if _, err := a.ec2.AuthorizeSecurityGroupIngress(a.ctx, &ec2.AuthorizeSecurityGroupIngressInput{GroupId: out.GroupId, IpPermissions: self}); err != nil {
		return nil, err
	}
	_, err = a.ec2.AuthorizeSecurityGroupEgress(a.ctx, &ec2.AuthorizeSecurityGroupEgressInput{GroupId: out.GroupId, IpPermissions: self})
	return out.GroupId, err
}
