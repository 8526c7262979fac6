package topology

import (
	"context"
	"errors"
	"fmt"
)

// BeforeDeadLetter has a sink call a function before it sends records to the dead-letter queue, even records that it could not
// decode and so never saw. It is for a store that must not pass for complete without them. While the function fails, the
// partition is held. It may be called more than once for a record.
func BeforeDeadLetter(prepare func(ctx context.Context) error) Option {
	return func(g *groupDef) {
		if !g.sink {
			g.mistakes = append(g.mistakes, "only a sink can have BeforeDeadLetter")
		}
		g.beforeLetter = prepare
	}
}

// prepareLetters takes the outcome of writing a batch, and returns it unless it calls for dead letters that the sink is not ready
// for.
func (t *task) prepareLetters(batch []*message, outcome error) error {
	if t.plan.beforeLetter == nil || !givesUp(outcome) {
		return outcome
	}
	err := t.call(unitOf(batch[0]), func() error { return t.plan.beforeLetter(t.ctx.Context()) })
	switch {
	case err == nil:
		return outcome
	case errors.As(err, new(fatal)):
		return err
	}
	return fmt.Errorf("before a dead letter: %s", err.Error()) // Not wrapped, since a permanent error must hold the partition too.
}

// givesUp reports whether the outcome of writing a batch sends any of it to the dead-letter queue.
func givesUp(outcome error) bool {
	items, _ := errors.AsType[ItemErrors](outcome)
	for _, cause := range items {
		if IsPermanent(cause) {
			return true
		}
	}
	return IsPermanent(outcome) || errors.As(outcome, new(undecoded))
}
