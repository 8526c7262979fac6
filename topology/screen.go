package topology

import "context"

// screen reports whether a record is hidden.
type screen func(ctx *Context, key string, data []byte) (bool, error)

// Screen has a sink keep some records of a stream from every processor of the topology. It is for records that a source
// of truth has disowned, which a new generation would meet again until Kafka has compacted them away. hides runs before
// each reader's handler and with its context. Deletions are never hidden.
func Screen[V any](stream *Stream[V], hides func(ctx *Context, key string, value V) (bool, error)) Option {
	def := *stream.def
	def.screen = func(ctx *Context, key string, data []byte) (bool, error) {
		value, err := stream.codec.Parse(data)
		if err != nil {
			return false, undecodable(stream.def, err)
		}
		return hides(ctx, key, value)
	}
	pass := func(context.Context, keyspace, []*message) error { return nil }
	return func(g *groupDef) { g.inputs = append(g.inputs, &input{stream: &def, write: pass}) }
}

// screenOf returns a stream's screen, or nil.
func (t *Topology) screenOf(s *streamDef) screen {
	for _, g := range t.groups {
		for _, in := range g.inputs {
			if in.stream.screen != nil && in.stream.name == s.name && (in.stream.table == nil) == (s.table == nil) {
				return in.stream.screen
			}
		}
	}
	return nil
}

// screened returns a processor's input behind its stream's screen.
func (t *Topology) screened(in *input) *input {
	hides := t.screenOf(in.stream)
	if hides == nil || in.handle == nil {
		return in
	}
	behind := *in
	behind.handle = func(ctx *Context, data []byte) error {
		if !ctx.deleted {
			if hidden, err := hides(ctx, ctx.key, data); hidden || err != nil {
				return err
			}
		}
		return in.handle(ctx, data)
	}
	return &behind
}
