package topology

// Memo is a task's memory of what it has worked out from its tables. It is no state: it is forgotten when the task moves,
// when a handler fails, and when it is full. Whoever changes what a value was made from must forget it.
type Memo[V any] struct {
	budget int
	weigh  func(V) int
}

// NewMemo declares a memo of at most about so many bytes for each task. It gets less if that would be more than its share
// of the instance's memory: all memos of all tasks together stay within half of [Config.CacheBytes].
func NewMemo[V any](budget int, bytes func(V) int) *Memo[V] { return &Memo[V]{budget, bytes} }

type remembered[V any] struct {
	values map[string]V
	bytes  int
}

func (m *Memo[V]) of(ctx *Context) *remembered[V] {
	r, known := ctx.memo(m).(*remembered[V])
	if !known {
		r = &remembered[V]{values: map[string]V{}}
		ctx.setMemo(m, r)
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
	size := len(key) + m.weigh(value)
	budget := min(m.budget, ctx.memoShare())
	if size <= budget { // Otherwise it would push out every other value, and then itself.
		r.values[key] = value
		r.bytes += size
	}
	for r.bytes > budget {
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

//go:noinline
func (c *Context) memo(memo any) any { return callOf(c).Memo(memo) }

func (c *Context) setMemo(memo, contents any) { callOf(c).SetMemo(memo, contents) }

func (c *Context) memoShare() int { return callOf(c).MemoShare() }
