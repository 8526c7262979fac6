package feed

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/measure"
	"github.com/freshetfeed/freshet/stores/search"
)

// Wide is the flags of the survey of every route and command.
type Wide struct {
	Services `embed:""`
	Accounts []int `default:"6000,60000" help:"The sizes of the generated graph. Each account has about 20 follows, 2 posts and 2 likes."`
	MemoryMB int   `name:"memory-mb" help:"The server's budget (default: its own)."`

	side    *side
	names   []string
	figures map[string][]float64
}

// Run prints one row for each piece of work, with a figure for each size.
func (c *Wide) Run(ctx context.Context) error {
	for i, accounts := range append(c.Accounts[:1:1], c.Accounts...) {
		if i < 2 { // The first survey only warms the services up.
			c.names, c.figures = nil, map[string][]float64{}
		}
		if err := caught(func() { c.survey(ctx, accounts) }); err != nil {
			return err
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "work\t%s\tgrowth\n", strings.ReplaceAll(strings.Trim(fmt.Sprint(c.Accounts), "[]"), " ", "\t"))
	for _, name := range c.names {
		_, _ = fmt.Fprint(table, name)
		for _, figure := range c.figures[name] {
			_, _ = fmt.Fprintf(table, "\t%.2f", figure)
		}
		_, _ = fmt.Fprintf(table, "\t%.2f\n", c.figures[name][len(c.figures[name])-1]/c.figures[name][0])
	}
	return table.Flush()
}

func (c *Wide) note(name string, figure float64) {
	if c.figures[name] == nil {
		c.names = append(c.names, name)
	}
	c.figures[name] = append(c.figures[name], figure)
	fmt.Fprintf(os.Stderr, "%s: %.2f\n", name, figure)
}

func (c *Wide) perEvent(name string, events int, sample measure.Sample) {
	c.note(name+", µs an event", float64(sample.Elapsed.Microseconds())/float64(events))
}

// each notes the median time of n calls, one after the other.
func (c *Wide) each(name string, n int, call func(i int)) {
	took := make(latencies, n)
	c.side.timed(func() {
		for i := range took {
			began := time.Now()
			call(i)
			took[i] = time.Since(began)
		}
	})
	slices.Sort(took)
	c.note(name+", ms", took.at(50).Seconds()*1000)
}

func (c *Wide) survey(ctx context.Context, accounts int) {
	w := must(source{Accounts: accounts}.load()).writer()
	s := c.start(ctx, spec{Kind: whole, MemoryMB: c.MemoryMB})
	defer s.stop()
	c.side = s
	var posts []post
	var likes, viral [][]byte
	for i := range 2 * accounts {
		posts = append(posts, w.post(w.anyone()))
		likes = append(likes, fmt.Appendf(nil, `{"actorId":%q,"verb":"like","objectId":%q}`, w.accounts[w.anyone()], posts[w.random.IntN(i+1)].id))
	}
	for _, account := range w.accounts {
		viral = append(viral, fmt.Appendf(nil, `{"actorId":%q,"verb":"like","objectId":%q}`, account, posts[0].id))
	}
	events := 0
	for i, lines := range [][][]byte{w.follows(), w.lines(posts), likes, viral} {
		name, before := []string{"follows", "posts", "likes", "likes of one post"}[i], s.stored()
		sample := s.timed(func() { s.load(lines) })
		c.perEvent("import of "+name, len(lines), sample)
		sample.CPU += s.used(s.rest).CPU
		c.note("  "+name+", µs of Freshet's CPU", float64(sample.CPU.Microseconds())/float64(len(lines)))
		for store, bytes := range s.stored() {
			c.note(fmt.Sprintf("  %s, bytes in %s", name, storeNames[store]), float64(bytes-before[store])/float64(len(lines)))
		}
		events += len(lines)
	}
	c.reads(s, w, posts)
	c.each("POST of one event", 200, func(int) { check(s.publish(w.line(w.post(w.anyone())))) })
	c.each("POST of one event, wait=own", 30, func(int) { s.call("/events?wait=own", string(w.line(w.post(w.anyone())))) })
	for _, path := range []string{"status", "trace?activityId=" + posts[1].id, "explain?userId=u1&objectId=" + posts[1].id, "dlq"} {
		c.each(strings.Split(path, "?")[0], 5, func(int) { s.get("/admin/" + path) })
	}
	c.perEvent("export", events, s.timed(func() { s.get("/admin/export") }))
	c.perEvent("verify", events, s.timed(func() { s.call("/admin/verify", `{"sample":1000}`) }))
	c.note("peak memory, MiB", float64(s.used(func() {}).PeakBytes>>20))
	s.halt()
	began := time.Now()
	s.launch()
	c.note("restart, ms", time.Since(began).Seconds()*1000)
	s.halt()
	check(os.RemoveAll(filepath.Join(s.Dir, "state")))
	began = time.Now()
	s.launch()
	c.perEvent("restore of local state", events, measure.Sample{Elapsed: time.Since(began)})
}

// reads times pages. The readers have not read before, so their first page is cold.
func (c *Wide) reads(s *side, w *writer, posts []post) {
	const n = 400
	readers := w.some(2*n, func(i int32) bool { return len(w.following[i]) >= 30 })
	reader := func(i int) string { return w.accounts[readers[i%n]] }
	pulling := func(percent int) {
		must(s.try(http.MethodPatch, "/admin/settings", strings.NewReader(fmt.Sprintf(`{"pull-percent":%d}`, percent))))
	}
	if s.Elasticsearch != "" {
		index := must(search.Elastic{URL: s.Elasticsearch}.Open(s.Namespace + ".g1."))
		must(index.Open(s.ctx, s.lineage()))
		c.each("the bare search query", n, func(i int) {
			must(index.Find(s.ctx, search.Query{Actors: strings.Fields(w.names(w.following[readers[n+i%(len(readers)-n)]]))}, codecs.Top, pageSize+2))
		})
		check(index.Close())
	}
	pulling(100) // No fill runs beside the cold reads.
	c.each("cold timeline", n, func(i int) { s.get(timelineOf(reader(i))) })
	pulling(0)
	s.call("/bench/warm", w.names(readers))
	s.rest()
	c.each("warm timeline", n, func(i int) { s.get(timelineOf(reader(i))) })
	for _, path := range []string{"/feed/rank?userId=", "/feed/reco?userId=", "/search?q=generated+words&userId=", "/feed/profile?actorId="} {
		c.each(strings.Split(path, "?")[0], n, func(i int) { s.get(path + reader(i)) })
	}
	c.each("one post", n, func(i int) { s.get("/posts/" + posts[i].id) })
	c.each("followers", n, func(i int) { s.get(fmt.Sprintf("/users/u%d/followers", i)) })

	var follows [][]byte
	for _, author := range w.some(5000, everyone) {
		follows = append(follows, fmt.Appendf(nil, `{"actorId":"avid","verb":"follow","objectId":%q}`, w.accounts[author]))
	}
	s.load(follows)
	s.rest()
	c.each("5,000 follows, cold", 1, func(int) { s.get(timelineOf("avid")) })
	s.rest() // That read has begun a fill.
	var page struct{ Cursor string }
	for _, name := range []string{"5,000 follows, pages in the cache", "5,000 follows, pages below it"} {
		c.each(name, feedCap/pageSize, func(int) {
			check(json.Unmarshal(s.get(timelineOf("avid")+"&cursor="+url.QueryEscape(page.Cursor)), &page))
		})
	}
	must(s.try(http.MethodPatch, "/admin/settings", strings.NewReader(`{"push-limit":0}`)))
	var pulled []post
	for _, author := range w.some(len(w.accounts)/5, everyone) {
		pulled = append(pulled, w.post(author))
	}
	s.load(w.lines(pulled))
	must(s.try(http.MethodPatch, "/admin/settings", strings.NewReader(`{"push-limit":null}`)))
	s.rest()
	c.each("a fifth of authors pulled", 2*n, func(i int) { s.get(timelineOf(reader(i))) })
	c.each("5,000 follows, a fifth pulled", 20, func(int) { s.get(timelineOf("avid")) })
}
