package wire

import (
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"
)

// field is a query parameter, or a prefix that several share.
type field struct {
	text     string
	children map[string]*field
}

// DecodeQuery fills an operation's input from the form of an EC2, IAM or STS request.
func DecodeQuery(form url.Values, input smithy.Serializable) error {
	root := &field{children: map[string]*field{}}
	for key := range form {
		at := root
		for part := range strings.SplitSeq(key, ".") {
			if at.children[part] == nil {
				at.children[part] = &field{children: map[string]*field{}}
			}
			at = at.children[part]
		}
		at.text = form.Get(key)
	}
	return convert(root.plain(shapeOf(input).schema), input)
}

// plain gives the field as JSON values, keyed by member name.
func (f *field) plain(schema *smithy.Schema) any {
	switch schema.Type() {
	case smithy.ShapeTypeStructure:
		object := map[string]any{}
		for name, member := range schema.Members() {
			if child := f.children[queryName(member)]; child != nil {
				object[name] = child.plain(member)
			}
		}
		return object
	case smithy.ShapeTypeList:
		if wrapped := f.children["member"]; wrapped != nil {
			f = wrapped
		}
		list := []any{}
		for n := 1; f.children[strconv.Itoa(n)] != nil; n++ {
			list = append(list, f.children[strconv.Itoa(n)].plain(schema.ListMember()))
		}
		return list
	default:
		return scalar(schema, f.text)
	}
}

func scalar(schema *smithy.Schema, text string) any {
	switch schema.Type() {
	case smithy.ShapeTypeString, smithy.ShapeTypeEnum, smithy.ShapeTypeTimestamp, smithy.ShapeTypeBlob:
		return text
	default:
		return json.RawMessage(text)
	}
}

func queryName(member *smithy.Schema) string {
	if trait, ok := smithy.SchemaTrait[*traits.EC2QueryName](member); ok {
		return trait.Name
	}
	name := xmlName(member)
	return strings.ToUpper(name[:1]) + name[1:]
}

// convert relies on members and Go fields having the same names but for case.
func convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return fmt.Errorf("reading the parameters of %s: %w", reflect.TypeOf(to).Elem().Name(), err)
	}
	return json.Unmarshal(text, to)
}

// Route matches a REST request against an operation and returns the labels in its path.
func Route(operation *smithy.Schema, method string, target *url.URL) (labels map[string]string, ok bool) {
	binding, _ := smithy.SchemaTrait[*traits.HTTP](operation)
	want, got := strings.Split(binding.URI, "/"), strings.Split(target.EscapedPath(), "/")
	if binding.Method != method || len(want) != len(got) {
		return nil, false
	}
	labels = map[string]string{}
	for n, part := range want {
		value, err := url.PathUnescape(got[n])
		switch {
		case err == nil && strings.HasPrefix(part, "{"):
			labels[strings.Trim(part, "{}")] = value
		case part != value:
			return nil, false
		}
	}
	return labels, true
}

// DecodeREST fills an operation's input from a request's body, path labels and query.
func DecodeREST(body []byte, labels map[string]string, query url.Values, input smithy.Serializable) error {
	if len(body) > 0 {
		if err := json.Unmarshal(body, input); err != nil {
			return err
		}
	}
	bound := map[string]any{}
	for name, value := range labels {
		bound[name] = value
	}
	for name, member := range shapeOf(input).schema.Members() {
		switch trait, ok := smithy.SchemaTrait[*traits.HTTPQuery](member); {
		case !ok || !query.Has(trait.Name):
		case member.Type() == smithy.ShapeTypeList:
			bound[name] = query[trait.Name]
		default:
			bound[name] = scalar(member, query.Get(trait.Name))
		}
	}
	return convert(bound, input)
}
