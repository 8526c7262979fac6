package delivery_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/views/delivery"
)

func TestAReplayGivesExactlyTheWindow(t *testing.T) {
	o := options(t)
	a := start(t, o)
	r, neighbour := a.subscribe(`{"actorIds":["ann"]}`), a.subscribe(`{"actorIds":["bob"]}`)
	a.post("before ann post before")
	r.expect(t, "before")

	r.answer(http.StatusGone)
	from := time.Now()
	events, ids := postsBy("ann", 0, 40)
	others, otherIDs := postsBy("bob", 0, 40)
	for i := 0; i < 40; i += 10 {
		a.post(slices.Concat(events[i:i+10], others[i:i+10])...)
	}
	eventually(t, "it is disabled", func() bool { return !a.get(r.path).Enabled })
	firstID := r.all()[0]
	log := webhooks.NewLog(o.Webhooks.Retention)
	var repeats []webhooks.Entry
	for entry, err := range log.ReadKey(t.Context(), a.API().Host, r.id, 1, 1000) {
		require.NoError(t, err)
		repeats = append(repeats, entry)
	}
	require.Len(t, repeats, 40)
	require.NoError(t, log.Publish(t.Context(), a.API().Host, repeats...))
	to := time.Now().Add(time.Millisecond)
	time.Sleep(time.Until(to) + time.Millisecond)
	a.post("after ann post after", "d ann delete ann3", `e ann edit ann4 "visibility":"followers"`, "h mod hide ann5")
	neighbour.expect(t, otherIDs...)

	r.take()
	release := make(chan struct{})
	r.answerWith(func(http.ResponseWriter, request) int {
		r.answer(http.StatusOK)
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return http.StatusServiceUnavailable
	})
	var racing sync.WaitGroup
	statuses, job := make([]int, 4), ""
	for i := range statuses {
		racing.Go(func() {
			reply, _ := a.Try(http.MethodPost, r.path+"/replay", strings.NewReader(window(from, to)))
			if statuses[i] = reply.Status; reply.Status == http.StatusAccepted {
				job = reply.Header.Get("Location")
			}
		})
	}
	racing.Wait()
	require.ElementsMatch(t, []int{202, 409, 409, 409}, statuses)
	eventually(t, "a worker has claimed it", func() bool { return a.get(job).State != "OPEN" })
	close(release)
	done := a.finished(job)
	require.Equal(t, []any{"COMPLETED", 37}, []any{done.State, done.Delivered})
	got := r.take()
	require.Equal(t, slices.Concat(ids[:3], ids[6:], []string{"replay.completed"}), accepted(got))
	require.Equal(t, delivery.Activity(repeats[0]).ID, got[0].header.Get("webhook-id"))
	require.Equal(t, delivery.Activity(repeats[slices.Index(ids, firstID.Data.ActivityID)]).ID, firstID.header.Get("webhook-id"))
	require.Empty(t, neighbour.all())
}

func TestAnotherInstanceFinishesTheJobsOfAKilledOne(t *testing.T) {
	o := options(t)
	o.Kafka, o.Redis, o.Partitions, o.Webhooks.ReplayRate = testenv.Kafka(t), testenv.Redis(t), 2, 10
	victim, kill := spawn(t, o)
	o.DataDir = t.TempDir()
	survivor := start(t, o)
	receivers := make([]*receiver, 16) // Enough that both instances get jobs.
	for i := range receivers {
		receivers[i] = victim.subscribe(`{}`)
	}
	from := time.Now()
	events, ids := postsBy("ann", 0, 60)
	survivor.post(events...)
	killed := make(chan struct{})
	var jobs, workers []string
	for _, r := range receivers {
		eventually(t, "live delivery is over", func() bool { return survivor.get(r.path+"/attempts").Delivered >= len(ids) })
		r.take()
		r.answerWith(func(http.ResponseWriter, request) int {
			if len(r.all()) == 30 { // Each job is held midway.
				select {
				case <-killed:
				case <-t.Context().Done():
				}
			}
			return http.StatusOK
		})
	}
	for _, r := range receivers {
		jobs = append(jobs, victim.replay(r, from, time.Now()))
	}
	for i, job := range jobs {
		eventually(t, "the job is midway", func() bool { return len(receivers[i].all()) == 30 && survivor.get(job).Delivered > 0 })
		workers = append(workers, survivor.get(job).Worker)
	}
	kill()
	close(killed)
	at, takenOver, longest := time.Now(), 0, time.Duration(0)
	for i, r := range receivers {
		eventually(t, "the replay ends", func() bool { return slices.Contains(accepted(r.all()), "replay.completed") })
		job, got := survivor.finished(jobs[i]), r.all()
		require.Equal(t, []any{"COMPLETED", len(ids)}, []any{job.State, job.Delivered})
		require.Equal(t, distinct(append(ids, "replay.completed")), distinct(accepted(got)))
		require.NotEqual(t, got[0].Data.ActivityID, got[31].Data.ActivityID, "it resumes from its checkpoint")
		if job.Worker != workers[i] {
			takenOver, longest = takenOver+1, max(longest, got[31].at.Sub(at))
		}
	}
	t.Logf("%d jobs were taken over, the last after %s", takenOver, longest)
	require.Positive(t, takenOver)
	require.Less(t, longest, 30*time.Second)
}

// After kill -9, embedded Kafka begins a new generation, which reads the whole log again as a rebuild does.
func TestAKilledServerSendsNothingAnewAndLosesNothing(t *testing.T) {
	o := options(t)
	o.Partitions = 2
	a, kill := spawn(t, o)
	settled, down, replayed := a.subscribe(`{"actorIds":["ann"]}`), a.subscribe(`{"actorIds":["bob"]}`), a.subscribe(`{"actorIds":["ann"]}`)
	from := time.Now()
	old, oldIDs := postsBy("ann", 0, 50)
	a.post(append(old, "unmatched cat post unmatched", "early ann like later")...)
	settled.expect(t, oldIDs...)
	replayed.expect(t, oldIDs...)
	for _, r := range []*receiver{settled, replayed} {
		eventually(t, "progress is stored", func() bool { return a.get(r.path+"/attempts").Delivered == len(oldIDs) })
	}
	a.call(http.StatusOK, http.MethodPatch, settled.path, `{"rules":{"actorIds":["ann","cat"]}}`)
	down.answer(http.StatusServiceUnavailable)
	replayed.answer(http.StatusServiceUnavailable)
	job := a.replay(replayed, from, time.Now())
	due, dueIDs := postsBy("bob", 0, 100)
	a.post(due[:50]...)
	var unhandled strings.Builder
	for _, id := range dueIDs[50:] {
		fmt.Fprintf(&unhandled, `{"activityId":%q,"actorId":"bob","verb":"post"}`+"\n", id)
	}
	a.Expect(http.StatusAccepted, http.MethodPost, "/events", unhandled.String())
	kill()

	down.answer(http.StatusOK)
	replayed.answer(http.StatusOK)
	a = start(t, o)
	if len(o.Kafka) == 0 {
		require.Contains(t, ingest.ByPost.Topic(a.API().Host), ".g2.")
	}
	eventually(t, "all that was due arrives", func() bool { return slices.Equal(distinct(dueIDs), distinct(accepted(down.all()))) })
	require.Equal(t, "COMPLETED", a.finished(job).State)
	replayed.expect(t, append(oldIDs, "replay.completed")...)
	a.post("later dan post later", "d ann delete ann0")
	settled.expect(t, "early", "d")
}

func TestAReplayOfSinksAndARebuildLogAndSendNothingAnew(t *testing.T) {
	o := options(t)
	a := start(t, o)
	r := a.subscribe(`{}`)
	a.post("p1 ann post p1", "p2 cat post p2", "protect cat protect cat")
	a.post("unprotect cat unprotect cat")
	r.expect(t, "p1")

	a.Expect(http.StatusOK, http.MethodPost, "/admin/replay", `{"from":"2001-01-01T00:00:00Z","to":"2101-01-01T00:00:00Z"}`)
	a.Expect(http.StatusOK, http.MethodPost, "/admin/rebuild", "")
	old := a.API()
	testenv.Await(t, "the switch", func() bool { return a.API() != old })
	a.Expect(http.StatusOK, http.MethodPost, "/events?wait=true", `{"activityId":"e","actorId":"ann","verb":"edit","objectId":"p1","content":"new"}`)
	end, err := delivery.New(o.Webhooks).Log.End(t.Context(), a.API().Host, r.id)
	require.NoError(t, err)
	require.EqualValues(t, 2, end)
	r.expect(t, "e")
}
