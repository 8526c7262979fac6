package wait

import (
	"context"
	"sync"
)

// Merger lets concurrent callers share one piece of work. It works in rounds, one at a time. The calls that arrive during
// a round are all served by the next, so no call is answered by work that began before it.
//
// A round does not belong to any caller: it runs to its end even if they have all given up.
type Merger[T any] struct {
	life  context.Context
	serve func(requests []T) error

	mu      sync.Mutex
	next    *round[T] // nil while no call waits for a round to begin
	serving bool
	running sync.WaitGroup
}

type round[T any] struct {
	calls []call[T]
	done  chan struct{} // closed once err is set
	err   error
}

type call[T any] struct {
	request   T
	withdrawn bool
}

// NewMerger returns a merger that calls serve for each round, with the requests in the order of their arrival. It takes
// no more calls once life ends.
func NewMerger[T any](life context.Context, serve func(requests []T) error) *Merger[T] {
	return &Merger[T]{life: life, serve: serve}
}

// Do adds a request to the next round, and returns that round's error. If ctx ends before the round begins, the request is
// withdrawn.
func (m *Merger[T]) Do(ctx context.Context, request T) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	joined, index := m.join(request)
	if joined == nil {
		return context.Cause(m.life)
	}
	if _, err := For(ctx, m.life, joined.done); err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		joined.calls[index] = call[T]{withdrawn: true}
		return err
	}
	return joined.err
}

// join returns the round that a request has joined and its place there, or nil if the merger's life has ended.
func (m *Merger[T]) join(request T) (*round[T], int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return nil, 0
	}
	if m.next == nil {
		m.next = &round[T]{done: make(chan struct{})}
	}
	m.next.calls = append(m.next.calls, call[T]{request: request})
	if !m.serving {
		m.serving = true
		m.running.Go(m.serveRounds)
	}
	return m.next, len(m.next.calls) - 1
}

func (m *Merger[T]) serveRounds() {
	for {
		current, requests := m.begin()
		if current == nil {
			return
		}
		current.err = m.serve(requests)
		close(current.done)
	}
}

// begin closes the next round to further calls and returns it, or nil if nobody waits for it.
func (m *Merger[T]) begin() (current *round[T], requests []T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	current, m.next = m.next, nil
	if current != nil && m.life.Err() == nil {
		for _, c := range current.calls {
			if !c.withdrawn {
				requests = append(requests, c.request)
			}
		}
	}
	if len(requests) == 0 {
		m.serving = false
		return nil, nil
	}
	return current, requests
}

// Wait returns once the last round has ended. Call it after the merger's life has.
func (m *Merger[T]) Wait() {
	m.mu.Lock() // A call that joined just before the end has started its goroutine by the time that the lock is free.
	serving := m.serving
	m.mu.Unlock()
	if serving {
		m.running.Wait()
	}
}
