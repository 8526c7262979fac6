package topology

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"

	"github.com/lovoo/goka"
)

// Codec turns values of one type into bytes and back. Every codec is a goka codec too.
type Codec[V any] interface {
	goka.Codec
	// Append adds a value's bytes to b.
	Append(b []byte, value V) ([]byte, error)
	// Parse reads a value. It must not keep or change data.
	Parse(data []byte) (V, error)
	// Format names the encoding, so that two declarations of one stream can be compared.
	Format() string
}

// NewCodec makes a codec from two functions.
func NewCodec[V any](format string, encode func([]byte, V) ([]byte, error), parse func([]byte) (V, error)) Codec[V] {
	return funcCodec[V]{format, encode, parse}
}

// These codecs write the same bytes as goka's codecs of the same names.
var (
	Bytes = NewCodec("bytes",
		func(b, v []byte) ([]byte, error) { return append(b, v...), nil },
		func(b []byte) ([]byte, error) { return bytes.Clone(b), nil })
	String = NewCodec("text",
		func(b []byte, v string) ([]byte, error) { return append(b, v...), nil },
		func(b []byte) (string, error) { return string(b), nil })
	Int64 = NewCodec("decimal",
		func(b []byte, v int64) ([]byte, error) { return strconv.AppendInt(b, v, 10), nil },
		func(b []byte) (int64, error) { return strconv.ParseInt(string(b), 10, 64) })
)

// JSON returns the codec of a type's JSON form.
func JSON[V any]() Codec[V] {
	return NewCodec("json",
		func(b []byte, v V) ([]byte, error) {
			text, err := json.Marshal(v)
			return append(b, text...), err
		},
		func(b []byte) (v V, err error) {
			err = json.Unmarshal(b, &v)
			return v, err
		})
}

// untypedCodec is the part of a [Codec] that does not depend on its type.
type untypedCodec interface {
	goka.Codec
	Format() string
}

// describeCodec names a codec's encoding and its type V, which is given as a nil *V.
func describeCodec(c untypedCodec, nilValue any) string {
	return fmt.Sprintf("%s(%s)", c.Format(), reflect.TypeOf(nilValue).Elem())
}

// formatter returns a function that formats a codec's encoded values for people.
func formatter(c untypedCodec) func([]byte) string {
	return func(data []byte) string {
		value, err := c.Decode(data)
		if err != nil {
			return fmt.Sprintf("%q", data)
		}
		if _, isBytes := value.([]byte); isBytes {
			return string(data)
		}
		return fmt.Sprintf("%+v", value)
	}
}

type funcCodec[V any] struct {
	format string
	encode func([]byte, V) ([]byte, error)
	parse  func([]byte) (V, error)
}

func (c funcCodec[V]) Format() string                           { return c.format }
func (c funcCodec[V]) Append(b []byte, value V) ([]byte, error) { return c.encode(b, value) }
func (c funcCodec[V]) Parse(data []byte) (V, error)             { return c.parse(data) }
func (c funcCodec[V]) Decode(data []byte) (any, error)          { return c.parse(data) }

func (c funcCodec[V]) Encode(value any) ([]byte, error) {
	if v, ok := value.(V); ok {
		return c.encode([]byte{}, v)
	}
	return nil, fmt.Errorf("codec %s cannot encode a %T", describeCodec(c, (*V)(nil)), value)
}
