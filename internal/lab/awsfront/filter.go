package awsfront

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/awsfront/policy"
)

const maxFilterValues = 200

// catalog says how EC2 finds one kind of object.
type catalog[T any] struct {
	// missing is the error for an unknown id.
	missing func(id string) error
	// facets gives an object's values for each filter but those on tags.
	facets func(T) facets
}

type facets map[string][]string

// find returns the objects with the given ids, or all if there are none, that pass the filters.
func (c catalog[T]) find(a *Account, objects map[string]T, ids []string, filters []ec2types.Filter) ([]T, error) {
	values := 0
	for _, filter := range filters {
		values += len(filter.Values)
	}
	if values > maxFilterValues {
		return nil, refuse("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", maxFilterValues)
	}
	if len(ids) == 0 {
		ids = keys(objects)
	}
	var found []T
	for _, id := range ids {
		object, ok := objects[id]
		if !ok {
			return nil, c.missing(id)
		}
		passed, err := c.facets(object).pass(a.tags[id], filters)
		if err != nil {
			return nil, err
		}
		if passed {
			found = append(found, object)
		}
	}
	return found, nil
}

func (f facets) pass(tags map[string]string, filters []ec2types.Filter) (bool, error) {
	for _, filter := range filters {
		name := aws.ToString(filter.Name)
		have, known := f[name]
		if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
			if value, ok := tags[key]; ok {
				have = []string{value}
			}
		} else if name == "tag-key" {
			have = keys(tags)
		} else if !known {
			return false, invalidValue("The filter '%s' is invalid, or the lab does not serve it", name)
		}
		if !slices.ContainsFunc(have, func(value string) bool {
			return slices.ContainsFunc(filter.Values, func(pattern string) bool { return policy.Match(pattern, value) })
		}) {
			return false, nil
		}
	}
	return true, nil
}

func missingID(code, noun string) func(string) error {
	return func(id string) error { return refuse(code, "The %s '%s' does not exist", noun, id) }
}

func filterOn(name string, values ...string) []ec2types.Filter {
	return []ec2types.Filter{{Name: &name, Values: values}}
}
