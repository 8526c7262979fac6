package delivery_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
)

func TestOldTasksAreDeletedButForAWebhooksLatestJobs(t *testing.T) {
	o := options(t)
	a := start(t, o)
	quiet, deleted := a.subscribe(`{}`), a.subscribe(`{}`)
	a.Expect(http.StatusNoContent, http.MethodDelete, deleted.path, "")
	daysAgo := func(days time.Duration) codecs.Time { return codecs.TimeOf(time.Now().Add(-days * 24 * time.Hour)) }
	job := func(name string) string { return webhooks.JobID(quiet.id, name) }
	expired := map[string]webhooks.Task{
		job("completed"):                   {State: webhooks.Completed, Heartbeat: daysAgo(10)},
		job("mirrored"):                    {State: webhooks.Completed, Heartbeat: daysAgo(10), NextMirrored: 5},
		job("failed"):                      {State: webhooks.Failed, Heartbeat: daysAgo(10)},
		job("withdrawn"):                   {State: webhooks.Withdrawn, Heartbeat: daysAgo(8)},
		job("abandoned"):                   {State: webhooks.Proposed, Heartbeat: daysAgo(8)},
		deleted.id:                         {Heartbeat: daysAgo(8)},
		webhooks.JobID(deleted.id, "only"): {State: webhooks.Completed, Heartbeat: daysAgo(8)},
	}
	kept := map[string]webhooks.Task{
		job("recent"):  {State: webhooks.Completed, Heartbeat: daysAgo(6)},
		job("resumed"): {State: webhooks.Ongoing, Heartbeat: daysAgo(8), NotBefore: daysAgo(-1), From: daysAgo(1), To: daysAgo(0)},
		quiet.id:       {Heartbeat: daysAgo(8)},
	}
	for i := range 49 {
		kept[job(fmt.Sprint("listed", i))] = webhooks.Task{State: webhooks.Completed, Heartbeat: daysAgo(9)}
	}
	kept[webhooks.JobID(deleted.id, "recent")] = webhooks.Task{State: webhooks.Failed, Heartbeat: daysAgo(6)}
	for _, tasks := range []map[string]webhooks.Task{expired, kept} {
		for id, task := range tasks {
			require.NoError(t, webhooks.Checkpoints.Publish(t.Context(), a.API().Host, topology.Record[webhooks.Task]{Key: id, Value: task}))
		}
	}
	require.NoError(t, a.Close())

	a = start(t, o)
	host := a.API().Host
	table, err := webhooks.Tasks.View(host)
	require.NoError(t, err)
	var inTable []string
	eventually(t, "the table shrinks", func() bool {
		inTable = nil
		require.NoError(t, table.Scan("", "", func(id string, _ webhooks.Task) bool { inTable = append(inTable, id); return true }))
		return len(inTable) <= len(kept)
	})
	require.ElementsMatch(t, slices.Collect(maps.Keys(kept)), inTable)
	compacted := map[string]bool{}
	for r, err := range webhooks.Checkpoints.Read(t.Context(), host) {
		require.NoError(t, err)
		compacted[r.Key] = true
		if r.Deleted {
			delete(compacted, r.Key)
		}
	}
	require.ElementsMatch(t, inTable, slices.Collect(maps.Keys(compacted)))
	a.Expect(http.StatusNotFound, http.MethodGet, "/replays/"+job("completed"), "")
	require.Equal(t, "COMPLETED", a.get("/replays/"+job("recent")).State)
}
