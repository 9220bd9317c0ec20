// Package wire is the server's side of AWS's query and REST protocols, driven by the SDK's own schemas.
package wire

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"time"

	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/traits"
)

// shape is a value of an SDK type, with its schema.
type shape struct {
	schema   *smithy.Schema
	key      string
	scalar   any
	children []*shape
}

// builder turns an SDK value into shapes. The embedded interface stands for kinds that no served operation uses.
type builder struct {
	smithy.ShapeSerializer
	open []*shape
	key  string
}

func shapeOf(value smithy.Serializable) *shape {
	holder := &shape{}
	value.Serialize(&builder{open: []*shape{holder}})
	if len(holder.children) == 0 {
		return holder
	}
	return holder.children[0]
}

func (b *builder) add(schema *smithy.Schema, scalar any) *shape {
	child := &shape{schema: schema, key: b.key, scalar: scalar}
	parent := b.open[len(b.open)-1]
	parent.children = append(parent.children, child)
	return child
}

func (b *builder) push(schema *smithy.Schema) { b.open = append(b.open, b.add(schema, nil)) }
func (b *builder) pop()                       { b.open = b.open[:len(b.open)-1] }

func (b *builder) WriteInt32(s *smithy.Schema, v int32)     { b.add(s, v) }
func (b *builder) WriteInt64(s *smithy.Schema, v int64)     { b.add(s, v) }
func (b *builder) WriteFloat32(s *smithy.Schema, v float32) { b.add(s, v) }
func (b *builder) WriteFloat64(s *smithy.Schema, v float64) { b.add(s, v) }
func (b *builder) WriteBool(s *smithy.Schema, v bool)       { b.add(s, v) }
func (b *builder) WriteString(s *smithy.Schema, v string)   { b.add(s, v) }
func (b *builder) WriteTime(s *smithy.Schema, v time.Time)  { b.add(s, v) }
func (b *builder) WriteKey(_ *smithy.Schema, key string)    { b.key = key }
func (b *builder) WriteStruct(s *smithy.Schema)             { b.push(s) }
func (b *builder) WriteList(s *smithy.Schema)               { b.push(s) }
func (b *builder) WriteMap(s *smithy.Schema)                { b.push(s) }
func (b *builder) CloseStruct()                             { b.pop() }
func (b *builder) CloseList()                               { b.pop() }
func (b *builder) CloseMap()                                { b.pop() }

// XML renders the members of an operation's output as elements.
func XML(output smithy.Serializable) []byte {
	var buf bytes.Buffer
	shapeOf(output).writeXML(&buf)
	return buf.Bytes()
}

func (s *shape) writeXML(buf *bytes.Buffer) {
	if t, ok := s.scalar.(time.Time); ok {
		buf.WriteString(t.UTC().Format("2006-01-02T15:04:05.000Z"))
	} else if s.scalar != nil {
		_ = xml.EscapeText(buf, fmt.Append(nil, s.scalar))
	}
	for _, child := range s.children {
		schema := child.schema
		if member := s.schema.ListMember(); member != nil {
			schema = member
		}
		name := xmlName(schema)
		buf.WriteString("<" + name + ">")
		child.writeXML(buf)
		buf.WriteString("</" + name + ">")
	}
}

func xmlName(member *smithy.Schema) string {
	if trait, ok := smithy.SchemaDirectTrait[*traits.XMLName](member); ok {
		return trait.Name
	}
	return member.MemberName()
}

// JSON renders an operation's output as a REST reply.
func JSON(output smithy.Serializable) ([]byte, error) {
	return json.Marshal(shapeOf(output).plain())
}

func (s *shape) plain() any {
	if t, ok := s.scalar.(time.Time); ok {
		return float64(t.UnixMilli()) / 1000
	}
	if s.scalar != nil {
		return s.scalar
	}
	list, object := []any{}, map[string]any{}
	for _, child := range s.children {
		switch s.schema.Type() {
		case smithy.ShapeTypeList:
			list = append(list, child.plain())
		case smithy.ShapeTypeMap:
			object[child.key] = child.plain()
		default:
			object[child.schema.MemberName()] = child.plain()
		}
	}
	if s.schema != nil && s.schema.Type() == smithy.ShapeTypeList {
		return list
	}
	return object
}
