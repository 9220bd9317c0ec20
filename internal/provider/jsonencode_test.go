package provider

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

func TestOnlyWhatJSONEncodeMakesOfATextIsTheSame(t *testing.T) {
	for _, c := range []struct {
		was, is any
		same    bool
	}{
		{"{ \"b\": 1, \"a\": null }\n", `{"a":null,"b":1}`, true},
		{`[ 1.0, 1e-4, "a<b" ]`, `[1,0.0001,"a\u003cb"]`, true},
		{`{ "a": 1 }`, `{"a": 1}`, false},
		{`{"a":1}`, `{ "a": 1 }`, false},
		{`{ "a": 1 }`, `{"a":"1"}`, false},
		{`[ 12345678901234567891 ]`, `[12345678901234567892]`, false},
		{`[ 1e999999999 ]`, `[1]`, false},
		{"1.0", "1", false},
		{" null", "null", false},
		{"a: 1", `{"a":1}`, false},
		{nil, "{}", false},
		{"{ }", nil, false},
		{"{ }", tftypes.UnknownValue, false},
	} {
		was, is := tftypes.NewValue(tftypes.String, c.was), tftypes.NewValue(tftypes.String, c.is)
		if got := isReencoded(was, is); got != c.same {
			t.Errorf("from %v to %v: the same is %t, want %t", was, is, got, c.same)
		}
	}
}
