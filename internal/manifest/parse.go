package manifest

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Limits on one manifest.
const (
	MaxBytes   = 16 << 20
	MaxObjects = 1000
)

// serverMetadata is what kubectl get prints and an apply must not send.
var serverMetadata = []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"}

// Parse reads YAML or JSON documents, each an object or a list of objects.
func Parse(text string) ([]*unstructured.Unstructured, error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("it holds %d bytes and may hold %d MiB; split it among several resources", len(text), MaxBytes>>20)
	}
	p := parser{lines: map[string]int{}}
	read := p.readYAML
	if json.Valid([]byte(text)) {
		read = p.readJSON // YAML lacks some of JSON's escapes
	}
	if err := read(text); err != nil {
		return nil, err
	}
	if len(p.objects) == 0 {
		return nil, errors.New("it holds no object")
	}
	return p.objects, nil
}

func (p *parser) readJSON(text string) error {
	var document any
	if err := kubejson.Unmarshal([]byte(text), &document); err != nil {
		return err
	}
	return p.add(document, 1)
}

func (p *parser) readYAML(text string) error {
	// Version 2 reads values as kubectl does. Only version 3 gives lines, and tells a repeated key
	// (the sign of a missing "---") from one that overrides a merge.
	values, outlines := yamlv2.NewDecoder(strings.NewReader(text)), yamlv3.NewDecoder(strings.NewReader(text))
	for {
		var outline yamlv3.Node
		err := outlines.Decode(&outline)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && strings.Contains(err.Error(), "cannot start any token") {
			return fmt.Errorf("%w. Indent with spaces, not tabs, and quote a value that starts with `, @ or %%", err)
		}
		if err != nil {
			return err
		}
		if err := outline.Decode(new(any)); err != nil {
			return fmt.Errorf("%w\nSeparate objects with a line of three dashes, and give each key once", err)
		}
		document, err := nextDocument(values)
		if err == nil {
			err = p.add(document, outline.Content[0].Line)
		}
		if err != nil {
			return fmt.Errorf("the document at line %d: %w", outline.Content[0].Line, err)
		}
	}
}

// nextDocument gives the document with JSON's types.
func nextDocument(values *yamlv2.Decoder) (document any, err error) {
	var value any
	if err := values.Decode(&value); err != nil {
		return nil, err
	}
	text, err := yamlv2.Marshal(value)
	if err != nil {
		return nil, err
	}
	err = yaml.Unmarshal(text, &document)
	return document, err
}

type parser struct {
	objects []*unstructured.Unstructured
	// lines gives the line of each object by its identity.
	lines map[string]int
}

func (p *parser) add(document any, line int) error {
	switch value := document.(type) {
	case nil:
		return nil
	case []any:
		for _, item := range value {
			if err := p.add(item, line); err != nil {
				return err
			}
		}
		return nil
	case map[string]any:
		object := &unstructured.Unstructured{Object: value}
		if items, listed := value["items"]; listed && strings.HasSuffix(object.GetKind(), "List") {
			return p.add(items, line)
		}
		return p.addObject(object, line)
	}
	return errors.New("it is not a Kubernetes object; to read a file, write yaml = file(PATH)")
}

func (p *parser) addObject(object *unstructured.Unstructured, line int) error {
	if err := checkNames(object); err != nil {
		return err
	}
	ref := RefOf(object)
	if first, twice := p.lines[ref.Identity()]; twice {
		return fmt.Errorf("%s is also at line %d; remove one of them", ref, first)
	}
	if len(p.objects) == MaxObjects {
		return fmt.Errorf("a manifest may hold %d objects; split it among several resources", MaxObjects)
	}
	p.lines[ref.Identity()], p.objects = line, append(p.objects, object)
	delete(object.Object, "status")
	for _, field := range serverMetadata {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if ref.Type().GroupKind() == Secret {
		return encodeStringData(object)
	}
	return nil
}

// checkNames makes sure that the accessors of an object, which hide a wrong type as an empty value, tell the truth.
func checkNames(object *unstructured.Unstructured) error {
	for _, field := range []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"} {
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(field, ".")...)
		text, isText := value.(string)
		switch {
		case value != nil && !isText:
			return fmt.Errorf("%s is %v, which is not text; put it in quotes", field, value)
		case text == "" && field != "metadata.namespace":
			return fmt.Errorf("%s is missing", field)
		case field != "apiVersion" && len(content.IsPathSegmentName(text)) > 0:
			return fmt.Errorf("%s is %q, which %s", field, text, content.IsPathSegmentName(text)[0])
		}
	}
	if _, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil {
		return fmt.Errorf("apiVersion is %q; write VERSION or GROUP/VERSION", object.GetAPIVersion())
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, err := textMap(object, "metadata", field); err != nil {
			return err
		}
	}
	return nil
}

func textMap(object *unstructured.Unstructured, field ...string) (map[string]string, error) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, field...)
	entries, isMap := value.(map[string]any)
	if value != nil && !isMap {
		return nil, fmt.Errorf("%s is not a map", strings.Join(field, "."))
	}
	texts := map[string]string{}
	for key, entry := range entries {
		text, isText := entry.(string)
		if entry != nil && !isText {
			return nil, fmt.Errorf("the value of %q in %s is not text; put it in quotes", key, strings.Join(field, "."))
		}
		texts[key] = text
	}
	return texts, nil
}

// encodeStringData does what the server would. Left to it, the keys would have no owner: never pruned, never seen to drift.
func encodeStringData(secret *unstructured.Unstructured) error {
	plain, plainErr := textMap(secret, "stringData")
	data, dataErr := textMap(secret, "data")
	if err := errors.Join(plainErr, dataErr); err != nil || len(plain) == 0 {
		return err
	}
	for key, text := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	delete(secret.Object, "stringData")
	return unstructured.SetNestedStringMap(secret.Object, data, "data")
}

// Secrets names the Secrets that hold values.
func Secrets(objects []*unstructured.Unstructured) (names []string) {
	for _, object := range objects {
		if data, _ := object.Object["data"].(map[string]any); len(data) > 0 && object.GroupVersionKind().GroupKind() == Secret {
			names = append(names, RefOf(object).String())
		}
	}
	return names
}
