package topology

import (
	"sync"
	"sync/atomic"
)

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
	r, known := ctx.task.memos[m].(*remembered[V])
	if !known {
		r = &remembered[V]{values: map[string]V{}}
		ctx.task.memos[m] = r
		ctx.task.plan.layout.memoUses.add(ctx.task.plan, m)
	}
	return r
}

// memoUses counts the pairs of a group and a memo that it uses. A group does not declare its memos, so each pair is
// counted at its first use.
type memoUses struct {
	seen  sync.Map
	count atomic.Int64
}

func (u *memoUses) add(group *plan, memo any) {
	_, known := u.seen.LoadOrStore([2]any{group, memo}, nil)
	if !known {
		u.count.Add(1)
	}
}

// memoShare returns how many bytes each memo of a task may hold.
func (t *task) memoShare() int {
	l := t.plan.layout
	return l.config.CacheBytes / 2 / max(int(l.memoUses.count.Load()), 1) / t.peers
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
	budget := min(m.budget, ctx.task.memoShare())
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

// Stamp is [View.Stamp] for a table that the processor looks up.
func (t *Table[V]) Stamp(ctx *Context, key string) Stamp {
	if other := ctx.task.copies[t.def.name]; other.db != nil && other.db.Stamped() {
		return other.stamp(key)
	}
	ctx.undeclared("takes a stamp of", t.def.name, "Lookup")
	return Stamp{}
}
