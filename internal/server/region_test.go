package server_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/region"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology/app"
)

// fakePair has two kfakes, and the test itself copies the records between them. The same scenarios run on real brokers
// and MirrorMaker under the build tag scale.
func fakePair(t *testing.T) *pair {
	t.Parallel()
	kafka := func() []string {
		cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second))
		require.NoError(t, err)
		t.Cleanup(cluster.Close)
		return cluster.ListenAddrs()
	}
	p := newPair(t, kafka(), kafka())
	p.carry, p.cut = p.copyByHand, func() {}
	return p
}

func TestRegionsConvergeAfterASplit(t *testing.T)           { fakePair(t).converge() }
func TestRegionsShareWebhooksAndOneServesThem(t *testing.T) { fakePair(t).shareWebhooks() }

func said(e feedtest.Event, id, text string) feedtest.Event {
	e.ActivityID, e.Content = id, &text
	return e
}

// reversibleHistory leaves out the deletes and erasures that lose their ids: the text that they removed stays lost.
func reversibleHistory(size int) []feedtest.Event {
	first := map[string]feedtest.Event{}
	return slices.DeleteFunc(feedtest.History(rand.New(rand.NewPCG(1, 0)), size), func(e feedtest.Event) bool {
		winner, seen := first[e.ActivityID]
		if !seen {
			first[e.ActivityID] = e
		}
		return seen && (e.Verb == "delete" || e.Verb == "erase") && !reflect.DeepEqual(e, winner)
	})
}

func (p *pair) converge() {
	t, eu, us := p.t, p.eu, p.us
	var history []feedtest.Event
	send := func(s *site, events ...feedtest.Event) { s.Send(events...); history = append(history, events...) }
	require.Contains(t, answer[region.Status](eu.running, get, "/admin/region", "").Down, "not being read")
	eu.Expect(http.StatusServiceUnavailable, post, "/admin/region/sync", "")

	// A post from the other region is news once, whatever its offset was there.
	send(us, event(1, "ann", "post", "far"), said(event(2, "ann", "post", "secret"), "secret", "taken back"))
	send(eu, event(0, "reader", "follow", "ann"))
	send(eu, event(3, "ann", "post", "near"))
	send(eu, event(0, "reader", "follow", "bob"), event(4, "ann", "delete", "secret"))
	eu.Sync()
	page := eu.Page("/feed/timeline?userId=reader")
	p.heal()
	page = eu.Page("/feed/timeline?userId=reader&since=" + page.Refresh)
	require.Equal(t, []string{"ann post far"}, feedtest.IDs(page.Entries))
	require.Empty(t, eu.Page("/feed/timeline?userId=reader&since="+page.Refresh).Entries)
	require.Equal(t, []int{1, 1}, []int{eu.generation(), us.generation()}, "nothing was overturned")

	p.cut()
	for i, batch := range slices.Collect(slices.Chunk(reversibleHistory(300), 30)) {
		send([]*site{eu, us}[i%2], batch...)
	}
	send(eu, said(event(5, "ann", "post", "first"), "rivals", "it stands"))
	send(us, said(event(6, "bob", "post", "second"), "rivals", "it loses"), event(0, "reader", "follow", "cat"))
	send(eu, event(7, "bob", "delete", "second")) // It must not take the winner's text.
	send(eu, said(event(8, "ann", "post", "third"), "outdone", ""))
	send(us, said(event(9, "bob", "like", "first"), "outdone", ""))
	undated := feedtest.Event{ActivityID: "twice", ActorID: "twin", Verb: "post"}
	us.Send(undated)
	eu.Send(undated)
	us.Sync()
	received := us.Timeline("twin", 20)
	p.heal()
	for _, s := range []*site{eu, us} {
		require.Greater(t, s.generation(), 1)
		s.RequireAll(history)
		s.RequireModel(feedtest.NewModel(history), 20, "reader", "ann", "bob")
		require.Equal(t, received, s.Timeline("twin", 20))
		s.requireClean()
	}
	require.Equal(t, 1, answer[app.Letters](us.running, get, "/admin/dlq?cause=%22rivals%22", "").Total)
	require.Zero(t, answer[app.Letters](eu.running, get, "/admin/dlq?cause=%22rivals%22", "").Total)

	// The echo dies out, a rebuild reads nothing again, and none follows it.
	p.heal()
	inbox := func(s *site) (n int) {
		for range ingest.Inbox.Read(t.Context(), s.API().Host) {
			n++
		}
		return n
	}
	want := []int{inbox(eu), inbox(us), eu.generation(), us.generation() + 1}
	us.awaitGeneration(answer[app.Rebuild](us.running, post, "/admin/rebuild", "").Generation)
	p.heal()
	got := []int{inbox(eu), inbox(us), eu.generation(), us.generation()}
	require.Equal(t, want, got)
	us.RequireModel(feedtest.NewModel(history), 20, append([]string{"reader"}, feedtest.Accounts...)...)

	for _, f := range p.flows {
		p.requireCompactsAway(f, "taken back")
	}
}

// requireCompactsAway fails if a text is in the last record of any key of a copy.
func (p *pair) requireCompactsAway(f flow, text string) {
	last := map[string]string{}
	for _, r := range f.copied() {
		last[r.Key] = string(r.Value)
	}
	for key, value := range last {
		require.NotContains(p.t, value, text, "%s in %s", key, f.topic)
	}
}

type hookAnswer struct {
	WebhookID, Secret, JobID, State, OwnerID string
	Delivered                                int
	WebhookIDs                               []string
}

func (s *site) hook(status int, method, path, body string) (a hookAnswer) {
	s.T.Helper()
	require.NoError(s.T, json.Unmarshal([]byte(s.Expect(status, method, path, body).Body), &a))
	return a
}

func (s *site) replay(path string, from time.Time) {
	s.T.Helper()
	window := fmt.Sprintf(`{"from":%q,"to":%q}`, from.Format(time.RFC3339Nano), time.Now().Format(time.RFC3339Nano))
	job := "/replays/" + s.hook(http.StatusAccepted, post, path+"/replay", window).JobID
	testenv.Await(s.T, "the replay", func() bool { return s.hook(http.StatusOK, get, job, "").State == "COMPLETED" })
}

// awaitPassed waits until a region's live delivery has sent, or passed over, all that it has logged.
func (s *site) awaitPassed(id string) {
	s.Sync()
	end, err := webhooks.NewLog(0).End(s.T.Context(), s.API().Host, id)
	require.NoError(s.T, err)
	tasks, err := webhooks.Tasks.View(s.API().Host)
	require.NoError(s.T, err)
	testenv.Await(s.T, "live delivery", func() bool { task, _ := tasks.Get(id); return task.Next >= end })
}

func (p *pair) shareWebhooks() {
	t, eu, us, receiver, began := p.t, p.eu, p.us, newHookReceiver(p.t), time.Now()
	write := func(s *site, id, verb, object string) {
		s.Send(feedtest.Event{ActivityID: id, ActorID: "hooked", Verb: verb, ObjectID: object})
		s.Sync()
	}
	p.cut()
	created := eu.hook(http.StatusCreated, post, "/webhooks", fmt.Sprintf(`{"url":%q,"rules":{"actorIds":["hooked"]}}`, receiver.URL))
	id, path := created.WebhookID, "/webhooks/"+created.WebhookID
	ids, settle := fmt.Sprintf(`{"webhookIds":[%q]}`, id), func() { p.heal(); eu.awaitPassed(id); us.awaitPassed(id) }
	write(us, "early", "post", "early") // Only the home can log it: this region has not heard of the webhook.
	settle()
	write(eu, "home", "post", "home")
	write(us, "away", "post", "away")
	settle()
	live := receiver.take(t, "early", "home", "away")
	require.Zero(t, us.hook(http.StatusOK, get, path+"/attempts", "").Delivered)
	us.replay(path, began)
	require.ElementsMatch(t, live, receiver.take(t, "early", "home", "away"))

	// The home is cut off. What comes before the failover is left to a replay.
	p.cut()
	lost := time.Now()
	write(us, "gap", "post", "gap")
	us.awaitPassed(id)
	for body, status := range map[string]int{`{}`: 422, `{"all":true,"webhookIds":[]}`: 422, `{"webhookIds":["wh_none"]}`: 404, `{"webhookIds":[]}`: 200} {
		us.Expect(status, post, "/admin/region/failover", body)
	}
	require.JSONEq(t, ids, us.Expect(http.StatusOK, post, "/admin/region/failover", `{"all":true}`).Body)
	require.Empty(t, us.hook(http.StatusOK, post, "/admin/region/failover", ids).WebhookIDs)
	us.replay(path, lost)
	receiver.take(t, "gap")
	write(us, "sequel", "delete", "home")
	receiver.take(t, "sequel")
	us.hook(http.StatusOK, http.MethodPatch, path, `{"ownerId":"sooner"}`)
	eu.hook(http.StatusOK, http.MethodPatch, path, `{"ownerId":"later"}`)
	settle()
	for _, s := range []*site{eu, us} {
		require.Equal(t, "later", s.hook(http.StatusOK, get, path, "").OwnerID)
	}
	receiver.mu.Lock()
	receiver.got = nil // The old home may repeat what reached it before the news did.
	receiver.mu.Unlock()

	for _, home := range []*site{us, eu} {
		home.hook(http.StatusOK, post, "/admin/region/failover", ids)
		settle()
		name, delivered := home.options.Regions.Name, home.hook(http.StatusOK, get, path+"/attempts", "").Delivered
		write(eu, name, "post", name)
		settle()
		receiver.take(t, name)
		require.Equal(t, delivered+1, home.hook(http.StatusOK, get, path+"/attempts", "").Delivered)
	}

	d := describedBy(eu.running)
	d.requireRoutes(eu.API().Routes())
	d.call(http.StatusOK, get, "/admin/region", "")
	d.call(http.StatusOK, post, "/admin/region/sync", "")
	d.call(http.StatusOK, post, "/admin/region/failover", ids)

	us.Expect(http.StatusNoContent, http.MethodDelete, path, "")
	for range 3 { // Each region's blanks cross in turn.
		p.heal()
	}
	eu.Expect(http.StatusNotFound, get, path, "")
	for _, f := range p.flows {
		p.requireCompactsAway(f, created.Secret)
		p.requireCompactsAway(f, receiver.URL)
	}
}

func TestRegionFlagsAreChecked(t *testing.T) {
	for want, change := range map[string]func(*server.Options){
		"go together":     func(o *server.Options) { o.Regions.Peer = "" },
		"must differ":     func(o *server.Options) { o.Regions.Peer = "eu" },
		"needs --kafka":   func(o *server.Options) { o.Kafka = nil },
		"needs a shorter": func(o *server.Options) { o.Namespace = strings.Repeat("n", 60) },
	} {
		o := server.Defaults()
		o.Listen, o.DataDir, o.Kafka, o.Regions = "127.0.0.1:0", t.TempDir(), testenv.Kafka(t), region.Flags{Name: "eu", Peer: "us"}
		change(&o)
		_, err := server.Start(t.Context(), o, quiet(t))
		require.ErrorContains(t, err, want)
	}
}

func TestAMirroredEventKeepsItsRegionAndRepeatsItsOriginal(t *testing.T) {
	local := codecs.Event{ActivityID: "a", ReceivedAt: 1}
	mirrored := local
	mirrored.Mirrored = codecs.Mirrored{Region: "us", At: 2, Offset: 3}
	for _, e := range []codecs.Event{local, mirrored} {
		data, err := codecs.EventCodec.Append(nil, e)
		require.NoError(t, err)
		back, err := codecs.EventCodec.Parse(data)
		require.NoError(t, err)
		require.Equal(t, e, back)
	}
	require.True(t, mirrored.Repeats(local))
	mirrored.Content = "another"
	require.NotEqual(t, mirrored.Precedes(local), local.Precedes(mirrored), "a tie has one winner")
}
