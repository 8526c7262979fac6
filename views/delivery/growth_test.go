package delivery_test

import (
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
)

func TestWhatIsKeptForSingleEventsExpires(t *testing.T) {
	s, driver, err := server.Drive(t.Context(), options(t), slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	listener := httptest.NewServer(s)
	defer listener.Close()
	a := app{Client: feedtest.Client{T: t, URL: listener.URL, Key: s.Key}}
	rows := func(table string) int {
		keys := map[string]bool{}
		for r, err := range topology.NewTable(table, topology.Bytes).Changes().Read(t.Context(), driver) {
			require.NoError(t, err)
			if keys[r.Key] = true; r.Deleted {
				delete(keys, r.Key)
			}
		}
		return len(keys)
	}

	r := a.subscribe(`{}`)
	a.post("p a post p", "l b like never-posted")
	logged := r.expect(t, "p")
	tables := []string{"webhook-decided", "hot-parked", "hot-awaited"}
	for _, table := range tables {
		require.Equal(t, 1, rows(table), table)
	}

	eventually(t, "the delivery is at rest", func() bool {
		require.NoError(t, driver.Advance(webhooks.TendEvery))
		return rows("webhook-backlogs") > 0 && a.get(r.path+"/attempts").Delivered == 1
	})
	require.NoError(t, driver.Advance(33*24*time.Hour))
	for _, table := range tables {
		require.Zero(t, rows(table), table)
	}

	// A new generation meets the event again, and must not log it a second time.
	log := webhooks.NewLog(0)
	for entry, err := range log.Read(t.Context(), driver) {
		require.NoError(t, err)
		require.NoError(t, webhooks.Candidates.Publish(t.Context(), driver, topology.Record[codecs.Event]{Key: "again", Value: entry.Value}))
	}
	entries := 0
	for range log.Read(t.Context(), driver) {
		entries++
	}
	require.Equal(t, len(logged), entries)
}
