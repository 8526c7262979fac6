// Package breaker keeps reads from waiting, one after the other, for a store that is down.
package breaker

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
)

const (
	failuresToOpen = 5
	retryAfter     = time.Second
)

// Breaker fails calls at once after several in a row have failed, and then lets one through each second.
type Breaker struct {
	name    string
	timeout time.Duration
	circuit atomic.Pointer[gobreaker.TwoStepCircuitBreaker[struct{}]]
}

// New returns a closed breaker whose calls have a time limit.
func New(name string, timeout time.Duration) *Breaker {
	b := &Breaker{name: name, timeout: timeout}
	b.Reset()
	return b
}

// Reset closes the breaker, for when the store is known to answer.
func (b *Breaker) Reset() {
	b.circuit.Store(gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Name: b.name, Timeout: retryAfter,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= failuresToOpen },
		IsExcluded:  func(err error) bool { return errors.Is(err, context.Canceled) },
	}))
}

// Healthy reports whether the last call has passed.
func (b *Breaker) Healthy() bool {
	circuit := b.circuit.Load()
	return circuit.State() == gobreaker.StateClosed && circuit.Counts().ConsecutiveFailures == 0
}

// Call makes a call through a breaker.
func Call[T any](ctx context.Context, b *Breaker, call func(context.Context) (T, error)) (result T, _ error) {
	done, err := b.circuit.Load().Allow()
	if err != nil {
		return result, errors.Join(errors.New(b.name+" has kept failing"), err)
	}
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	result, err = call(ctx)
	done(err)
	return result, err
}
