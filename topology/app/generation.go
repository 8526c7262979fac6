package app

import (
	"context"
	"log/slog"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/web"
)

// Generation is one run of a job's topology, as one feature sees it. A rebuild derives all state again in a new generation, which
// then takes the old one's place.
type Generation struct {
	// Router adds the feature's routes.
	*web.Router
	// Host is the running topology, for views and for publishing. It is nil during Prepare.
	Host     topology.Host
	Number   int
	Instance *Instance
	Log      *slog.Logger

	stack *stack
}

// Runtime returns the topology on Kafka. It is nil during Prepare and in a test driver.
func (g *Generation) Runtime() *topology.Runtime { return g.stack.runtime }

// Hooks returns the generation's hooks, to be set during Prepare or Open.
func (g *Generation) Hooks() *GenerationHooks { return &g.stack.hooks }

// AddService has status and /metrics report on a service.
func (g *Generation) AddService(service Service) {
	g.stack.services = append(g.stack.services, service)
}

// OnClose has a function called when the generation closes, after everything that was opened later.
func (g *Generation) OnClose(closer func() error) { g.stack.lifetime.onClose(closer) }

// OnRetire has a function called just before the next generation's [topology.LiveOnly] groups start.
func (g *Generation) OnRetire(stop func() error) { g.stack.onRetire = append(g.stack.onRetire, stop) }

// Go runs work until the generation closes.
func (g *Generation) Go(work ...func(ctx context.Context)) { g.stack.lifetime.run(work...) }

// Restored reports whether the essential features have caught up once.
func (g *Generation) Restored() bool { return g.stack.runtime == nil || g.stack.restored.Load() }

// Await waits on this instance for the groups in a scope. Unlike [Instance.Sync], it calls no hook.
func (g *Generation) Await(ctx context.Context, scope Scope) error { return g.stack.await(ctx, scope) }

// Slot lets features share a value in each generation. Declare it as a package's variable.
type Slot[T any] struct {
	_ byte // Two slots must differ in their addresses.
}

// Set stores the value, during Prepare or Open.
func (s *Slot[T]) Set(g *Generation, value T) { g.stack.slots[s] = value }

// Get returns the value, or the zero one.
func (s *Slot[T]) Get(g *Generation) T {
	value, _ := g.stack.slots[s].(T)
	return value
}
