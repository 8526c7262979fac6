package topology

// Memo is a task's memory of what it has worked out from its tables. It is no state: it is forgotten when the task moves,
// when a handler fails, and when it is full. Whoever changes what a value was made from must forget it.
type Memo[V any] struct {
	budget int
	weigh  func(V) int
}

// NewMemo declares a memo of about so many bytes for each task.
func NewMemo[V any](budget int, bytes func(V) int) *Memo[V] { return &Memo[V]{budget, bytes} }

type remembered[V any] struct {
	values map[string]V
	bytes  int
}

func (m *Memo[V]) of(ctx *Context) *remembered[V] {
	r, known := ctx.task.memos[m].(*remembered[V])
	if !known {
		r = &remembered[V]{values: map[string]V{}}
		ctx.task.memos[m] = r
	}
	return r
}

// Get returns a key's value, and calls build if there is none. The caller may change it, but not its size.
func (m *Memo[V]) Get(ctx *Context, key string, build func() V) V {
	r := m.of(ctx)
	value, known := r.values[key]
	if known {
		return value
	}
	value = build()
	r.values[key], r.bytes = value, r.bytes+len(key)+m.weigh(value)
	for r.bytes > m.budget {
		for victim := range r.values { // A map's order is as good as random.
			m.Forget(ctx, victim)
			break
		}
	}
	return value
}

// Forget drops a key's value.
func (m *Memo[V]) Forget(ctx *Context, key string) {
	r := m.of(ctx)
	if value, known := r.values[key]; known {
		delete(r.values, key)
		r.bytes -= len(key) + m.weigh(value)
	}
}

// Stamp is [View.Stamp] for a table that the processor looks up.
func (t *Table[V]) Stamp(ctx *Context, key string) Stamp {
	if other := ctx.task.copies[t.def.name]; other.db != nil && other.db.Stamped() {
		return other.stamp(key)
	}
	ctx.undeclared("takes a stamp of", t.def.name, "Lookup")
	return Stamp{}
}
