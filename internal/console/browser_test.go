package console_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

// Whatever a user can write holds markup, and the ids hold what a path or a query would take for its own.
const (
	markup = `<img class="injected" src="x" onerror="document.title='ran'"><b class="injected">`
	reader = "reader&a=b#" + markup
	author = "author" + markup
	postID = "https://posts.example/1?a=%2F#" + markup
	text   = "Hello </p><script class=injected>document.title='ran'</script>" + markup
	cause  = "not yet " + markup
)

// visit is a server with something for every panel, and a tab to look at it.
type visit struct {
	*tab
	api feedtest.Client
	// The processor picky refuses the post until mended is set, and then counts it in taken.
	mended atomic.Bool
	taken  atomic.Int64
}

func (v *visit) picky(_ *topology.Context, id string, e codecs.Event) error {
	if id == postID && e.Verb == codecs.Post {
		if !v.mended.Load() {
			return topology.Permanent(errors.New(cause))
		}
		v.taken.Add(1)
	}
	return nil
}

func (v *visit) serve() {
	t, o := v.t, server.Defaults()
	o.Listen, o.DataDir, o.Namespace, o.Partitions, o.APIKey = "127.0.0.1:0", t.TempDir(), testenv.Namespace(t), 1, "a+key&é"
	o.Kafka, o.Redis, o.Elasticsearch = testenv.RealKafka(), testenv.RealRedis(), testenv.RealSearch()
	o.Webhooks.Allow, o.Reco.RecoVariants = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, `[{"name":"only","share":1}]`
	s, err := server.Start(v.ctx, o, slog.New(slog.NewTextHandler(t.Output(), nil)),
		server.Extension{Parts: []topology.Part{topology.Processor("picky", topology.Input(ingest.ByPost, v.picky))}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	select {
	case <-s.Ready:
	case <-v.ctx.Done():
		t.Fatal("the server never became ready")
	}
	v.api = feedtest.Client{T: t, URL: s.URL, Key: s.Key}

	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	v.api.Expect(http.StatusCreated, http.MethodPost, "/webhooks", fmt.Sprintf(`{"url":%q,"ownerId":%q,"rules":{"actorIds":[%[2]q]}}`, receiver.URL, author))

	var events []feedtest.Event
	for hour := range 60 { // Anti-cheat freezes nothing in a new installation.
		events = append(events, feedtest.Event{ActorID: "regular", Verb: "post", ObjectID: fmt.Sprint("old-", hour), PublishAt: time.Now().Add(time.Duration(hour-60) * time.Hour)})
	}
	events = append(events,
		feedtest.Event{ActorID: reader, Verb: "follow", ObjectID: author}, feedtest.Event{ActorID: reader, Verb: "follow", ObjectID: "regular"},
		feedtest.Event{ActivityID: postID, ActorID: author, Verb: "post", Content: new(text), Tags: []string{"<i class=injected>"}})
	for bot := range 40 {
		events = append(events, feedtest.Event{ActorID: fmt.Sprint("bot-", bot), Verb: "like", ObjectID: postID})
	}
	v.api.Send(events...)
	v.api.Sync()
}

func TestEveryPanelWorksInABrowser(t *testing.T) {
	if len(testenv.RealKafka()) == 0 {
		t.Skip("the browser is part of the run on real services")
	}
	began, v := time.Now(), &visit{tab: openTab(t)}
	v.serve()
	v.signIn()
	for _, panel := range []struct {
		name string
		use  func()
	}{
		{"Topology", v.topology}, {"Reviews", v.reviews}, {"Feeds", v.feeds}, {"Experiments", v.experiments},
		{"Tables", v.tables}, {"Dead letters", v.letters}, {"Webhooks", v.webhooks},
	} {
		t.Logf("%s, after %.1f s", panel.name, time.Since(began).Seconds())
		v.click("nav a", panel.name)
		v.see("nav a[aria-current]", panel.name)
		panel.use()
		require.Equal(t, "0", v.eval(`document.querySelectorAll('.injected, .failure').length`), panel.name)
		require.Equal(t, panel.name+" · Freshet", v.eval("document.title"))
	}
	background := "getComputedStyle(document.body).backgroundColor"
	before := v.eval(background)
	v.click("#theme", "")
	require.NotEqual(t, before, v.eval(background))
	require.Empty(t, v.complaintsAtHome())

	require.Equal(t, "TypeError", v.eval(`await (async () => { document.body.innerHTML = 'x' })().catch(e => e.name)`), "the policy is in force")
	v.click("button", "Sign out")
	v.see("h1", "Sign in")
	require.Equal(t, "0", v.eval("sessionStorage.length"))
}

// complaintsAtHome returns the browser's complaints, and fails if it has asked anything of another origin.
func (v *visit) complaintsAtHome() []string {
	requests, complaints := v.drain()
	require.NotEmpty(v.t, requests)
	for _, address := range requests {
		require.True(v.t, strings.HasPrefix(address, v.api.URL+"/") || strings.HasPrefix(address, "data:"), address) // Chromium draws its own date field with data: URLs.
	}
	return complaints
}

func (v *visit) signIn() {
	v.do("opening the page", chromedp.Navigate(v.api.URL))
	v.submit("key", "wrong")
	v.see(".sign-in .failure", "not the service key")
	v.submit("key", v.api.Key)
	v.see("#health", "Ready")
	for _, complaint := range v.complaintsAtHome() {
		require.Contains(v.t, complaint, "401")
	}
	v.click("button", "Sign out")

	v.do("leaving", chromedp.Navigate(v.api.URL+"/console/icon.svg"))
	v.drain()
	v.do("following the demo's link", chromedp.Navigate(v.api.URL+"/console/#key="+url.QueryEscape(v.api.Key)))
	v.see("#health", "Ready")
	require.Equal(v.t, v.api.URL+"/console/#/topology", v.eval("location.href"))
	require.Equal(v.t, "0", v.eval("localStorage.length + document.cookie.length"))
}

func (v *visit) topology() {
	v.see(".node", "picky", " err", "lag ")
	groups := strings.Count(v.api.Expect(http.StatusOK, http.MethodGet, "/admin/topology?format=json", "").Body, `"links"`)
	require.Equal(v.t, fmt.Sprint(groups), v.eval(`new Set([...document.querySelectorAll('.node')].map(n => n.getAttribute('transform'))).size`))
	require.Equal(v.t, "0", v.eval(`[...document.querySelectorAll('.node .body')].map(n => n.getBoundingClientRect())
		.filter((a, i, all) => all.slice(0, i).some(b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length`), "overlapping groups")
	v.api.Send(feedtest.Event{ActorID: "bot-0", Verb: "follow", ObjectID: "bot-1"})
	v.await(`parseFloat(document.querySelector('[aria-label=ingest] .rate').textContent) > 0`)
	v.click(".node .name", "fanout")
	v.see(".inspector", "fanout", "running", "follower-counts")

	// Over 2 s, instance a handles 30 records, b restarts, and c joins.
	require.Equal(v.t, "15,7,held", v.eval(`await import('./status.js').then(({ digest }) => {
		const answer = counts => ({ instances: Object.entries(counts).map(([name, handled]) => ({ name, groups: [{ group: 'g', handled, lag: 7, state: name === 'c' ? 'held' : 'running' }] })) });
		const g = digest(answer({ a: 130, b: 0, c: 900 }), 2000, digest(answer({ a: 100, b: 500 }), 0)).groups.get('g');
		return [g.rate, g.lag, g.state];
	})`))
}

func (v *visit) reviews() {
	v.see("tbody tr", author, postID, text, "40")
	v.click("tbody button", "Approve")
	v.see(".empty", "no posts")
	require.Contains(v.t, v.api.Expect(http.StatusOK, http.MethodGet, "/admin/reviews?state=approved", "").Body, `"total":1`)
	v.click(".tabs a", "Approved")
	v.see("tbody tr", text, "Reject")
}

func (v *visit) feeds() {
	const timeline, hot, reco = ".columns > :nth-child(1) ", ".columns > :nth-child(2) ", ".columns > :nth-child(3) "
	v.see(hot+".post", text)
	v.submit("userId", reader)
	for column, why := range map[string]string{timeline: "the reader follows them", hot: "40 likes", reco: "found by"} {
		v.see(timeline+".post", author, text, "#<i class=injected>")
		v.click(column+"button", "Why is this here?")
		v.see(column+".why", why, "in this reader’s timeline")
	}
	v.see(reco+"header", "only")
	v.click(timeline+"button", "More")
	v.await(`document.querySelectorAll('` + timeline + `.post').length === 20`)
	v.submit("objectId", "missing")
	v.see(".card > .why", "no post has this id")
	v.see(reco + ".post")
}

func (v *visit) experiments() {
	v.see("tbody tr", "only", "100%", "0% to ")
}

func (v *visit) tables() {
	v.do("choosing a table", chromedp.SetValue(chromedp.CSS("select"), "posts"))
	v.submit("prefix", "https")
	v.see("tbody tr", postID, text)
	v.do("choosing a table", chromedp.SetValue(chromedp.CSS("select"), "graph"))
	v.submit("prefix", reader+`\0a`)
	v.see(".card header", "graph", "1 row")
	v.see("tbody td", reader+`\0`+author)
}

func (v *visit) letters() {
	v.see("tbody tr", "picky", cause, text)
	v.mended.Store(true)
	v.click("tbody button", "Replay")
	v.see(".empty", "no dead letters")
	v.see("#notice", "Replayed 1.")
	require.Positive(v.t, v.taken.Load())
}

func (v *visit) webhooks() {
	v.see("tbody tr", author, "enabled")
	v.see(".empty", "no replay")
	v.click("form button", "Replay")
	v.see("tbody tr", "COMPLETED")
	require.Equal(v.t, "1", v.eval(`document.querySelector('.columns td.number').textContent`), "delivered")
	v.click("button", "Disable")
	v.see("tbody tr", "disabled on request")
	v.see("tbody tr", postID, "replay", "200")
}
