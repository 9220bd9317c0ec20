package awsfront

import (
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const (
	maxTags         = 50
	maxTagResources = 1000
)

// ownKinds holds the kinds of object whose tags the front keeps, by id prefix.
var ownKinds = map[string]struct {
	resourceType ec2types.ResourceType
	missing      string
}{
	"lt":  {"launch-template", "InvalidLaunchTemplateId.NotFound"},
	"pg":  {"placement-group", "InvalidPlacementGroupId.NotFound"},
	"cr":  {"capacity-reservation", "InvalidCapacityReservationId.NotFound"},
	"i":   {"instance", "InvalidInstanceID.NotFound"},
	"vol": {"volume", "InvalidVolume.NotFound"},
	"eni": {"network-interface", "InvalidNetworkInterfaceID.NotFound"},
}

func idPrefix(id string) string {
	prefix, _, _ := strings.Cut(id, "-")
	return prefix
}

// checkTags applies the limits that EC2 and EKS share to tags being added to others.
func checkTags(code string, existing, added map[string]string) error {
	for key, value := range added {
		switch {
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			return refuse(code, "Tag keys starting with 'aws:' are reserved for internal use")
		case key == "" || utf8.RuneCountInString(key) > 128 || utf8.RuneCountInString(value) > 256:
			return refuse(code, "Tag '%s' must have a key of 1 to 128 characters and a value of at most 256", key)
		}
	}
	all := merged(existing, added)
	maps.DeleteFunc(all, func(key, _ string) bool { return strings.HasPrefix(key, "aws:") })
	if len(all) > maxTags {
		return refuse(code, "The maximum number of tags for a resource is %d", maxTags)
	}
	return nil
}

func tagMap(tags []ec2types.Tag) map[string]string {
	m := map[string]string{}
	for _, tag := range tags {
		m[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return m
}

func tagList(tags map[string]string) []ec2types.Tag {
	return each(keys(tags), func(key string) ec2types.Tag { return ec2types.Tag{Key: &key, Value: new(tags[key])} })
}

// tagsAtCreate checks and returns the tags that a create gives its object.
func tagsAtCreate(specifications []ec2types.TagSpecification, kind ec2types.ResourceType) (map[string]string, error) {
	tags := map[string]string{}
	for _, s := range specifications {
		if s.ResourceType != kind {
			return nil, invalidValue("'%s' is not a valid taggable resource type for this operation.", s.ResourceType)
		}
		if len(s.Tags) == 0 {
			return nil, invalidValue("Tag specification must have at least one tag")
		}
		maps.Copy(tags, tagMap(s.Tags))
	}
	return tags, checkTags("InvalidParameterValue", nil, tags)
}

// splitByKeeper sorts ids into the tag sets that the front keeps and the ids that are moto's.
func (a *Account) splitByKeeper(ids []string) (own []map[string]string, motos []string, err error) {
	if len(ids) > maxTagResources {
		return nil, nil, invalidValue("At most %d resources can be tagged in one call", maxTagResources)
	}
	for _, id := range ids {
		kind, ours := ownKinds[idPrefix(id)]
		switch {
		case ours && a.tags[id] == nil:
			return nil, nil, missingID(kind.missing, "ID")(id)
		case ours:
			own = append(own, a.tags[id])
		case idPrefix(id) == "sg":
			if _, err := a.securityGroups(id); err != nil {
				return nil, nil, err
			}
			fallthrough
		default:
			motos = append(motos, id)
		}
	}
	return own, motos, nil
}

func (r *request) createTags(in *ec2.CreateTagsInput) (*ec2.CreateTagsOutput, error) {
	if len(in.Tags) == 0 || len(in.Resources) == 0 {
		return nil, refuse("MissingParameter", "The request must contain resources and tags")
	}
	own, motos, err := r.splitByKeeper(in.Resources)
	if err != nil {
		return nil, err
	}
	added := tagMap(in.Tags)
	for _, tags := range append(own, nil) {
		if err := checkTags("InvalidParameterValue", tags, added); err != nil {
			return nil, err
		}
	}
	for _, tags := range own {
		maps.Copy(tags, added)
	}
	if in.Resources = motos; len(motos) > 0 {
		return r.ec2.CreateTags(r.ctx, in)
	}
	return &ec2.CreateTagsOutput{}, nil
}

func (r *request) deleteTags(in *ec2.DeleteTagsInput) (*ec2.DeleteTagsOutput, error) {
	own, motos, err := r.splitByKeeper(in.Resources)
	if err != nil {
		return nil, err
	}
	if err := checkTags("InvalidParameterValue", nil, tagMap(in.Tags)); err != nil {
		return nil, err
	}
	for _, tags := range own {
		// Naming no tag deletes all of the user's.
		maps.DeleteFunc(tags, func(key, _ string) bool { return len(in.Tags) == 0 && !strings.HasPrefix(key, "aws:") })
		for _, tag := range in.Tags {
			if key := aws.ToString(tag.Key); tag.Value == nil || *tag.Value == tags[key] {
				delete(tags, key)
			}
		}
	}
	if in.Resources = motos; len(motos) > 0 {
		return r.ec2.DeleteTags(r.ctx, in)
	}
	return &ec2.DeleteTagsOutput{}, nil
}

func (r *request) describeTags(in *ec2.DescribeTagsInput) (*ec2.DescribeTagsOutput, error) {
	out, err := r.ec2.DescribeTags(r.ctx, in)
	if err != nil {
		return nil, err
	}
	for _, id := range keys(r.tags) {
		kind := ownKinds[idPrefix(id)].resourceType
		for _, tag := range tagList(r.tags[id]) {
			f := facets{"resource-id": {id}, "resource-type": {string(kind)}, "key": {*tag.Key}, "value": {*tag.Value}}
			if passed, err := f.pass(map[string]string{*tag.Key: *tag.Value}, in.Filters); err != nil {
				return nil, err
			} else if passed {
				out.Tags = append(out.Tags, ec2types.TagDescription{ResourceId: &id, ResourceType: kind, Key: tag.Key, Value: tag.Value})
			}
		}
	}
	return out, nil
}
