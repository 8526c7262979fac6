//go:build linux

package faults

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
)

// check holds the system, once it is at rest, to all that was acknowledged.
func (r *rig) check() {
	t, first := r.t, r.instances[0]
	r.await(func() string {
		var status struct {
			Generation, Building int
			Instances            []struct{ Generation int }
		}
		_, body := first.call(t.Context(), time.Minute, http.MethodGet, "/admin/status", nil)
		if json.Unmarshal(body, &status) != nil || status.Generation == 0 || status.Building != 0 ||
			slices.ContainsFunc(status.Instances, func(in struct{ Generation int }) bool { return in.Generation != status.Generation }) {
			return fmt.Sprintf("a rebuild has not finished: %.2000s", body)
		}
		t.Logf("generation %d is live", status.Generation)
		return ""
	})
	r.recover()
	r.recover() // What one sync feeds back, the next covers.
	// Each check stands alone, so that a failure shows everything that noticed.
	t.Run("export", r.checkExport)
	t.Run("model", r.checkModel)
	t.Run("verify", func(t *testing.T) {
		output, err := exec.CommandContext(t.Context(), *binary, "verify", "--all", "--server", first.client().URL, "--api-key", apiKey).CombinedOutput()
		require.NoError(t, err, "%.4000s", output)
		t.Logf("%s", output)
	})
	t.Run("dead letters", func(t *testing.T) {
		var list struct {
			Letters []struct{ Processor, Cause string }
			Total   int
		}
		require.NoError(t, json.Unmarshal([]byte(on(t, first).Expect(http.StatusOK, http.MethodGet, "/admin/dlq?limit=1000", "").Body), &list))
		require.GreaterOrEqual(t, list.Total, r.poisoned)
		for _, letter := range list.Letters {
			require.Equal(t, "ingest", letter.Processor, letter.Cause)
		}
	})
	r.await(func() string {
		for _, e := range r.load.acked {
			if _, got := r.receiver.received.Load(e.ActivityID); !got && strings.HasPrefix(e.ActivityID, "kept-") {
				return "no webhook has brought " + e.ActivityID
			}
		}
		return ""
	})
}

func on(t *testing.T, in *instance) feedtest.Client {
	client := in.client()
	client.T = t
	return client
}

// checkExport lets an event whose text was taken back come twice, as it does until Kafka has compacted the log.
func (r *rig) checkExport(t *testing.T) {
	place, deleted := map[string]int{}, map[string]bool{}
	for i, e := range r.load.acked {
		if place[e.ActivityID] = i; e.Verb == "delete" {
			deleted[e.ObjectID] = true
		}
	}
	seen := make([]int, len(r.load.acked))
	for line := range strings.Lines(on(t, r.instances[0]).Expect(http.StatusOK, http.MethodGet, "/admin/export", "").Body) {
		var got feedtest.Event
		require.NoError(t, json.Unmarshal([]byte(line), &got))
		i, sent := place[got.ActivityID]
		want := r.load.acked[i]
		if !sent || got.ActorID != want.ActorID || got.Verb != want.Verb || got.ObjectID != want.ObjectID || !got.PublishAt.Equal(want.PublishAt) {
			t.Fatalf("this event was never sent: %s", line)
		}
		seen[i]++
	}
	var lost, doubled []string
	for i, e := range r.load.acked {
		if seen[i] == 0 {
			lost = append(lost, e.ActivityID)
		} else if seen[i] > 2 || seen[i] == 2 && (e.Content == nil || !deleted[e.ObjectID]) {
			doubled = append(doubled, e.ActivityID)
		}
	}
	require.Zero(t, len(lost)+len(doubled), "%d lost, such as %.200s; %d doubled, such as %.200s", len(lost), fmt.Sprint(lost), len(doubled), fmt.Sprint(doubled))
}

// checkModel reads every account's own profile, which has each post's counts, and its timeline. The instances take turns.
func (r *rig) checkModel(t *testing.T) {
	model, running := feedtest.NewModel(slices.DeleteFunc(slices.Clone(r.load.acked), func(e feedtest.Event) bool { return e.Verb == "x-tick" })), r.running()
	names := []string{canary, watcher}
	for n := range accounts {
		names = append(names, account(n))
	}
	for i, name := range names {
		client := on(t, running[i%len(running)])
		requireSame(t, model.Profile(name, name), client.Profile(name, name, 100), "profile of "+name)
		requireSame(t, model.Timeline(name), client.Timeline(name, 100), "timeline of "+name)
		client.RequireFollows(model, name)
	}
}

// requireSame shows only the first difference, since feeds have thousands of entries.
func requireSame(t *testing.T, want, got []feedtest.Event, name string) {
	for i := range min(len(want), len(got)) {
		require.Equal(t, want[i], got[i], "entry %d of the %s", i, name)
	}
	require.Zero(t, len(got)-len(want), "extra entries in the %s", name)
}
