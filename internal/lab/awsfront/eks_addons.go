package awsfront

import (
	"cmp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/google/uuid"
)

// Add-ons and Pod Identity associations are records only: they put nothing in the cluster.

func (r *request) createAddon(in *eks.CreateAddonInput) (*eks.CreateAddonOutput, error) {
	c, err := r.usableCluster(in.ClusterName)
	if err != nil {
		return nil, err
	}
	name := aws.ToString(in.AddonName)
	if c.addons[name] != nil {
		return nil, inUse("Addon already exists.")
	}
	c.addons[name] = &ekstypes.Addon{
		AddonName: &name, ClusterName: c.Name, AddonArn: new(r.arn("eks", "addon/"+*c.Name+"/"+name+"/"+uuid.NewString())),
		AddonVersion: cmp.Or(in.AddonVersion, new("v1.0.0-eksbuild.1")), Status: ekstypes.AddonStatusActive, Health: &ekstypes.AddonHealth{},
		ConfigurationValues: in.ConfigurationValues, ServiceAccountRoleArn: in.ServiceAccountRoleArn, Tags: merged(in.Tags),
		CreatedAt: new(r.now()), ModifiedAt: new(r.now()),
	}
	return &eks.CreateAddonOutput{Addon: c.addons[name]}, nil
}

func (r *request) describeAddon(in *eks.DescribeAddonInput) (*eks.DescribeAddonOutput, error) {
	c, err := r.cluster(in.ClusterName)
	if err != nil {
		return nil, err
	}
	if addon := c.addons[*in.AddonName]; addon != nil {
		return &eks.DescribeAddonOutput{Addon: addon}, nil
	}
	return nil, notFound("No addon: %s found in cluster: %s", *in.AddonName, *c.Name)
}

func (r *request) listAddons(in *eks.ListAddonsInput) (*eks.ListAddonsOutput, error) {
	c, err := r.cluster(in.ClusterName)
	if err != nil {
		return nil, err
	}
	return &eks.ListAddonsOutput{Addons: keys(c.addons)}, nil
}

func (r *request) deleteAddon(in *eks.DeleteAddonInput) (*eks.DeleteAddonOutput, error) {
	found, err := r.describeAddon(&eks.DescribeAddonInput{ClusterName: in.ClusterName, AddonName: in.AddonName})
	if err != nil {
		return nil, err
	}
	found.Addon.Status = ekstypes.AddonStatusDeleting
	delete(r.clusters[*in.ClusterName].addons, *in.AddonName)
	return &eks.DeleteAddonOutput{Addon: found.Addon}, nil
}

func (r *request) createPodIdentityAssociation(in *eks.CreatePodIdentityAssociationInput) (*eks.CreatePodIdentityAssociationOutput, error) {
	c, err := r.usableCluster(in.ClusterName)
	if err != nil {
		return nil, err
	}
	if !r.trustsService(aws.ToString(in.RoleArn), "pods.eks.amazonaws.com") {
		return nil, invalidParameter("Role provided in the request does not exist, or its trust policy is invalid.")
	}
	for id, other := range c.associations {
		if deref(other.Namespace) == deref(in.Namespace) && deref(other.ServiceAccount) == deref(in.ServiceAccount) {
			return nil, inUse("Association already exists: %s", id)
		}
	}
	id := newID("a")
	c.associations[id] = &ekstypes.PodIdentityAssociation{
		AssociationId: &id, AssociationArn: new(r.arn("eks", "podidentityassociation/"+*c.Name+"/"+id)), ClusterName: c.Name,
		Namespace: in.Namespace, ServiceAccount: in.ServiceAccount, RoleArn: in.RoleArn, TargetRoleArn: in.TargetRoleArn,
		DisableSessionTags: new(aws.ToBool(in.DisableSessionTags)), Tags: merged(in.Tags), CreatedAt: new(r.now()), ModifiedAt: new(r.now()),
	}
	return &eks.CreatePodIdentityAssociationOutput{Association: c.associations[id]}, nil
}

func (r *request) describePodIdentityAssociation(in *eks.DescribePodIdentityAssociationInput) (*eks.DescribePodIdentityAssociationOutput, error) {
	c, err := r.cluster(in.ClusterName)
	if err != nil {
		return nil, err
	}
	if association := c.associations[*in.AssociationId]; association != nil {
		return &eks.DescribePodIdentityAssociationOutput{Association: association}, nil
	}
	return nil, notFound("Association not found: %s", *in.AssociationId)
}

func (r *request) deletePodIdentityAssociation(in *eks.DeletePodIdentityAssociationInput) (*eks.DeletePodIdentityAssociationOutput, error) {
	found, err := r.describePodIdentityAssociation(&eks.DescribePodIdentityAssociationInput{ClusterName: in.ClusterName, AssociationId: in.AssociationId})
	if err != nil {
		return nil, err
	}
	delete(r.clusters[*in.ClusterName].associations, *in.AssociationId)
	return &eks.DeletePodIdentityAssociationOutput{Association: found.Association}, nil
}
