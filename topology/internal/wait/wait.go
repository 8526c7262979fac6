// Package wait holds the ways in which the framework's goroutines wait: for a time, with backoff, for a condition, and for
// work that concurrent callers share.
package wait

import (
	"context"
	"math"
	"time"
)

// Backoff is a series of pauses that grow by a factor, from the first up to a limit.
type Backoff struct {
	First, Limit time.Duration
	Factor       float64
}

var (
	// Retry is for a handler or a session that has failed.
	Retry = Backoff{First: 25 * time.Millisecond, Limit: 5 * time.Second, Factor: 2}
	// Reconnect is for a cluster that cannot be reached.
	Reconnect = Backoff{First: 25 * time.Millisecond, Limit: time.Second, Factor: 2}

	polling = Backoff{First: 500 * time.Microsecond, Limit: 20 * time.Millisecond, Factor: 1.5}
)

// Pause returns the pause after a number of failures in a row, counted from 0.
func (b Backoff) Pause(failures int) time.Duration {
	return time.Duration(min(float64(b.First)*math.Pow(b.Factor, float64(failures)), float64(b.Limit)))
}

// Poll calls done, at first quickly and then every 20 ms, until it reports true or fails. A broker that is slow to answer
// is asked less often, since it would otherwise spend itself on those who wait for it.
func Poll(ctx context.Context, done func() (bool, error)) error {
	for attempt := 0; ; attempt++ {
		began := time.Now()
		if ok, err := done(); ok || err != nil {
			return err
		}
		if !Sleep(ctx, max(polling.Pause(attempt), min(2*time.Since(began), 200*time.Millisecond))) {
			return context.Cause(ctx)
		}
	}
}

// Sleep pauses, and reports whether the pause ended before ctx did.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// Notify leaves a signal in a channel with room for one, unless one is waiting there.
func Notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// For returns the first value from a channel, or the cause with which the caller's context or the server's ends.
func For[T any](ctx, life context.Context, answer <-chan T) (value T, err error) {
	select {
	case value = <-answer:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	case <-life.Done():
		return value, context.Cause(life)
	}
}
