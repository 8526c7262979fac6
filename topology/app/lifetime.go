package app

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// lifetime owns some goroutines and what must be closed.
type lifetime struct{ closers []func() error }

func (l *lifetime) onClose(closer func() error) { l.closers = append(l.closers, closer) }

// run runs work until its turn to be closed comes.
func (l *lifetime) run(work ...func(ctx context.Context)) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, one := range work {
		running.Go(func() { one(ctx) })
	}
	l.onClose(func() error { stop(); running.Wait(); return nil })
}

// close closes everything, the latest first.
func (l *lifetime) close() error {
	var errs []error
	for _, closer := range slices.Backward(l.closers) {
		errs = append(errs, closer())
	}
	l.closers = nil
	return errors.Join(errs...)
}
