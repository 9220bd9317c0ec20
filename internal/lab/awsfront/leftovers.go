package awsfront

import (
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
)

// Leftovers lists, as "kind name", what exists besides the fixtures that the account's helpers made.
// It is empty after a clean destroy.
func (a *Account) Leftovers() ([]string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var found []string
	note := func(id string, words ...string) {
		if !a.fixtures[id] {
			found = append(found, strings.Join(words, " "))
		}
	}
	a.noteOwnObjects(note)
	err := errors.Join(a.noteNetworks(note), a.noteRoles(note))
	slices.Sort(found)
	return found, err
}

type noter func(id string, words ...string)

func (a *Account) noteOwnObjects(note noter) {
	for name, c := range a.clusters {
		note(*c.Arn, "cluster", name)
		for group, g := range c.groups {
			note(*g.NodegroupArn, "node group", name+"/"+group)
		}
	}
	for id, t := range a.templates {
		note(id, "launch template", t.name)
	}
	for id, g := range a.placements {
		note(id, "placement group", g.name)
	}
	for id, i := range a.instances {
		if i.state == running {
			note(id, "instance", id)
		}
	}
	for id, eni := range a.interfaces {
		if a.instances[eni.instance] == nil {
			note(id, "network interface", id)
		}
	}
}

func (a *Account) noteNetworks(note noter) error {
	groups, err := a.securityGroups()
	if err != nil {
		return err
	}
	for _, group := range groups {
		if *group.GroupName != "default" {
			note(*group.GroupId, "security group", *group.GroupName)
		}
	}
	vpcs, err := a.ec2.DescribeVpcs(a.ctx, &ec2.DescribeVpcsInput{})
	if err != nil {
		return err
	}
	for _, vpc := range vpcs.Vpcs {
		if !deref(vpc.IsDefault) {
			note(*vpc.VpcId, "vpc", *vpc.VpcId)
		}
	}
	return nil
}

func (a *Account) noteRoles(note noter) error {
	roles, err := a.iam.ListRoles(a.ctx, &iam.ListRolesInput{})
	if err != nil {
		return err
	}
	for _, role := range roles.Roles {
		note(*role.Arn, "role", *role.RoleName)
	}
	return nil
}
