package provider

import (
	"encoding/json"
	"errors"
	"reflect"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// withPriorJSON gives each attribute its prior text where the configuration has what jsonencode makes of that text.
// Terraform writes JSON in this way when it generates a configuration, and a run_id that seemed to have changed
// would run an imported job again. Terraform lets a plan keep a prior value that means the same.
func (s server) withPriorJSON(req *tfprotov6.PlanResourceChangeRequest) (*tfprotov6.PlanResourceChangeRequest, error) {
	creates, priorErr := req.PriorState.IsNull()
	destroys, nextErr := req.ProposedNewState.IsNull()
	if err := errors.Join(priorErr, nextErr); err != nil {
		return nil, err
	}
	if creates || destroys || reflect.DeepEqual(req.PriorState, req.ProposedNewState) {
		return req, nil // most plans end here, with no need to build the schemas
	}
	kind, err := s.resourceType(req.TypeName)
	if err != nil {
		return nil, err
	}
	prior, err := req.PriorState.Unmarshal(kind)
	if err != nil {
		return nil, err
	}
	keepPrior := func(path *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		// A map's or list's elements are generated as they are.
		if _, isAttribute := path.LastStep().(tftypes.AttributeName); !isAttribute {
			return value, nil
		}
		found, _, _ := tftypes.WalkAttributePath(prior, path) // a new nested object has no prior values
		if was, ok := found.(tftypes.Value); ok && isReencoded(was, value) {
			return was, nil
		}
		return value, nil
	}
	config, configErr := transform(req.Config, kind, keepPrior)
	proposed, proposedErr := transform(req.ProposedNewState, kind, keepPrior)
	kept := *req
	kept.Config, kept.ProposedNewState = config, proposed
	return &kept, errors.Join(configErr, proposedErr)
}

// isReencoded reports whether prior is a JSON object or array, and configured is jsonencode(jsondecode(prior)).
func isReencoded(prior, configured tftypes.Value) bool {
	var before, after string
	if prior.As(&before) != nil || configured.As(&after) != nil || before == after {
		return false
	}
	// This costs less than cty, which would spell out every digit of a number such as 1e999999999.
	if json.Unmarshal([]byte(before), new(any)) != nil || !json.Valid([]byte(after)) {
		return false
	}
	var decoded ctyjson.SimpleJSONValue
	if decoded.UnmarshalJSON([]byte(before)) != nil || decoded.IsNull() || decoded.Type().IsPrimitiveType() {
		return false
	}
	encoded, err := decoded.MarshalJSON()
	return err == nil && string(encoded) == after
}
