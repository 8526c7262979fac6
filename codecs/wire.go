package codecs

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync"
)

// Wired is a type with a binary form. Its Wire method lists its fields once, for writing and for reading, and begins
// with [Wire.Version].
type Wired[V any] interface {
	*V
	Wire(w *Wire)
}

// Wire writes or reads fields in turn: integers as varints, and text and lists after their length.
type Wire struct {
	reading bool
	out     []byte
	in      string
	err     error
}

var errMalformed = errors.New("malformed binary record")

// Version writes the type's current format version, or reads the stored one and refuses it if it is newer. It returns
// the version that the following fields are in.
func (w *Wire) Version(current uint8) uint8 {
	stored := current
	Int(w, &stored)
	if w.err == nil && (stored > current || stored == 0) {
		w.err, w.in = fmt.Errorf("binary record of format version %d; this build reads 1 to %d", stored, current), ""
	}
	return stored
}

// Require fails the reading or writing unless a condition holds.
func (w *Wire) Require(ok bool) {
	if !ok && w.err == nil {
		w.err, w.in = errMalformed, ""
	}
}

func (w *Wire) take(n int) string {
	w.Require(n >= 0 && n <= len(w.in))
	if w.err != nil {
		return ""
	}
	taken := w.in[:n]
	w.in = w.in[n:]
	return taken
}

// Int writes or reads an integer.
func Int[T ~int | ~int64 | ~uint8](w *Wire, v *T) {
	if !w.reading {
		w.out = binary.AppendVarint(w.out, int64(*v))
		return
	}
	n, size := binary.Varint([]byte(w.in[:min(len(w.in), binary.MaxVarintLen64)]))
	w.Require(size > 0 && int64(T(n)) == n)
	w.take(size)
	*v = T(n)
}

// Bool writes or reads a flag.
func Bool(w *Wire, v *bool) {
	var n uint8
	if *v {
		n = 1
	}
	Int(w, &n)
	*v = n != 0
}

// Float writes or reads a number in 8 bytes.
func Float(w *Wire, v *float64) {
	if !w.reading {
		w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(*v))
	} else if bits := w.take(8); w.err == nil {
		*v = math.Float64frombits(binary.LittleEndian.Uint64([]byte(bits)))
	}
}

// Text writes or reads a string.
func Text[T ~string](w *Wire, v *T) {
	n := len(*v)
	Int(w, &n)
	if w.reading {
		*v = T(w.take(n))
	} else {
		w.out = append(w.out, *v...)
	}
}

// List writes or reads a slice.
func List[T any](w *Wire, v *[]T, item func(*Wire, *T)) {
	n := len(*v)
	Int(w, &n)
	if w.reading {
		w.Require(n >= 0 && n <= len(w.in))
		if w.err != nil || n == 0 { // An item takes at least a byte.
			return
		}
		*v = make([]T, n)
	}
	for i := range *v {
		item(w, &(*v)[i])
	}
}

// BinaryCodec is the codec of a [Wired] type, for package topology and for goka.
type BinaryCodec[V any, P Wired[V]] struct{ spare *sync.Pool }

// wiring holds what a call through the type parameter would otherwise put on the heap for each record.
type wiring[V any] struct {
	Wire
	value V
}

// Binary returns the codec of a [Wired] type. Keep it for all uses.
func Binary[V any, P Wired[V]]() BinaryCodec[V, P] {
	return BinaryCodec[V, P]{&sync.Pool{New: func() any { return new(wiring[V]) }}}
}

func (c BinaryCodec[V, P]) release(w *wiring[V]) {
	*w = wiring[V]{}
	c.spare.Put(w)
}

// Append adds a value's bytes to b.
func (c BinaryCodec[V, P]) Append(b []byte, value V) ([]byte, error) {
	w := c.spare.Get().(*wiring[V])
	defer c.release(w)
	w.out, w.value = b, value
	P(&w.value).Wire(&w.Wire)
	return w.out, w.err
}

// Parse reads a value. Its strings share one copy of data.
func (c BinaryCodec[V, P]) Parse(data []byte) (value V, err error) {
	w := c.spare.Get().(*wiring[V])
	defer c.release(w)
	w.reading, w.in = true, string(data)
	P(&w.value).Wire(&w.Wire)
	w.Require(w.in == "")
	if w.err != nil {
		return value, w.err
	}
	return w.value, nil
}

// Format names the encoding.
func (BinaryCodec[V, P]) Format() string { return "binary" }

// Encode implements goka.Codec.
func (c BinaryCodec[V, P]) Encode(value any) ([]byte, error) {
	if v, ok := value.(V); ok {
		return c.Append(nil, v)
	}
	return nil, fmt.Errorf("the codec of %T cannot encode a %T", *new(V), value)
}

// Decode implements goka.Codec.
func (c BinaryCodec[V, P]) Decode(data []byte) (any, error) { return c.Parse(data) }
