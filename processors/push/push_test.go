package push_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/processors/pace"
	"github.com/freshetfeed/freshet/processors/push"
)

var usual = push.Settings{Limit: 10_000, Window: 160 * time.Hour}

func TestTheLimitTightensWhileFanOutLags(t *testing.T) {
	g, caughtUp := push.NewGovernor(usual, pace.New(time.Second, 5000)), make(chan struct{})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { g.Pacer.Run(ctx, func(context.Context) error { <-caughtUp; return nil }) })
	now := time.Now()
	require.Equal(t, []bool{true, true, false, true}, []bool{g.Allows(9000, now), g.Allows(9000, now), g.Allows(9000, now), g.Allows(push.Ordinary, now)})
	require.Equal(t, push.Ordinary, g.InForce().Limit)
	close(caughtUp)
	require.Eventually(t, func() bool { return g.InForce().Limit == usual.Limit && g.Allows(9000, now) }, time.Minute, 10*time.Millisecond)
}

func TestTheWindowTightensAndRelaxes(t *testing.T) {
	g := push.NewGovernor(usual, nil)
	after := func(looks int, lagging bool) time.Duration {
		for range looks {
			g.Look(lagging)
		}
		return g.InForce().Window / time.Hour
	}
	require.Equal(t, []time.Duration{160, 160, 160, 80, 10, 20, 160},
		[]time.Duration{after(5, true), after(1, false), after(5, true), after(1, true), after(100, true), after(1, false), after(9, false)})
}
