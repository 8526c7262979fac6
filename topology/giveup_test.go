package topology_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

func TestASinkMakesNoDeadLetterUntilItIsPreparedForIt(t *testing.T) {
	words := topology.NewStream("words", topology.String, topology.External(), topology.Partitions(1))
	refusal, calls := topology.Permanent(errors.New("not yet")), 0
	driver, err := topology.NewDriver(topology.Sink("store",
		topology.BeforeDeadLetter(func(context.Context) error { calls++; return refusal }),
		topology.Batch(words, func(_ context.Context, batch []topology.Record[string]) error {
			if batch[0].Value == "bad" {
				return topology.ItemErrors{0: topology.Permanent(errors.New("a bad word"))}
			}
			return nil
		}),
	))
	require.NoError(t, err)
	defer func() { require.NoError(t, driver.Close()) }()
	letters := func() (n int) {
		for _, err := range topology.DeadLetters.Read(t.Context(), driver) {
			require.NoError(t, err)
			n++
		}
		return n
	}

	require.NoError(t, words.Publish(t.Context(), driver, topology.Record[string]{Value: "good"}))
	require.Zero(t, calls)
	require.NoError(t, words.Publish(t.Context(), driver, topology.Record[string]{Value: "bad"}))
	require.ErrorContains(t, driver.Sync(t.Context()), "not yet")
	require.Zero(t, letters())

	refusal = nil
	require.NoError(t, driver.Advance(time.Second))
	require.Equal(t, 1, letters())
}
