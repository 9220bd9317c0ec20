package awsfront

import (
	"maps"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/eks"
)

// eksTags returns the tags of the EKS object with an ARN, for editing in place.
func (a *Account) eksTags(arn string) (map[string]string, error) {
	all := map[string]map[string]string{}
	for _, c := range a.clusters {
		all[*c.Arn] = c.Tags
		for _, g := range c.groups {
			all[*g.NodegroupArn] = g.Tags
		}
		for _, entry := range c.entries {
			all[*entry.AccessEntryArn] = entry.Tags
		}
		for _, addon := range c.addons {
			all[*addon.AddonArn] = addon.Tags
		}
		for _, association := range c.associations {
			all[*association.AssociationArn] = association.Tags
		}
	}
	if tags, ok := all[arn]; ok {
		return tags, nil
	}
	return nil, fail(http.StatusNotFound, "NotFoundException", "Resource %s was not found.", arn)
}

func (r *request) tagResource(in *eks.TagResourceInput) (*eks.TagResourceOutput, error) {
	tags, err := r.eksTags(*in.ResourceArn)
	if err != nil {
		return nil, err
	}
	if len(in.Tags) == 0 {
		return nil, refuse("BadRequestException", "At least one tag is required.")
	}
	if err := checkTags("BadRequestException", tags, in.Tags); err != nil {
		return nil, err
	}
	maps.Copy(tags, in.Tags)
	return &eks.TagResourceOutput{}, nil
}

func (r *request) untagResource(in *eks.UntagResourceInput) (*eks.UntagResourceOutput, error) {
	tags, err := r.eksTags(*in.ResourceArn)
	if err != nil {
		return nil, err
	}
	if len(in.TagKeys) == 0 {
		return nil, refuse("BadRequestException", "At least one tag key is required.")
	}
	for _, key := range in.TagKeys {
		delete(tags, key)
	}
	return &eks.UntagResourceOutput{}, nil
}

func (r *request) listTagsForResource(in *eks.ListTagsForResourceInput) (*eks.ListTagsForResourceOutput, error) {
	tags, err := r.eksTags(*in.ResourceArn)
	return &eks.ListTagsForResourceOutput{Tags: tags}, err
}
