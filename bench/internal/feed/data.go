package feed

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/codecs/files"
)

// graph is who follows whom, by index into accounts.
type graph struct {
	name                 string
	accounts             []string
	index                map[string]int32
	followers, following [][]int32
	edges                int
}

// source names a graph, so that another process can have the same.
type source struct {
	File     string
	Accounts int
}

// sourceIn returns the Twitter graph if a folder of data sets has it, and otherwise a generated one of its size.
func sourceIn(datasets string) source {
	file := filepath.Join(datasets, "snap-twitter-ego", "follows.tsv.gz")
	if _, err := os.Stat(file); err != nil {
		return source{Accounts: 80_000}
	}
	return source{File: file}
}

func (s source) load() (*graph, error) {
	g := &graph{name: "ego-Twitter", index: map[string]int32{}}
	if s.File == "" {
		g.generate(s.Accounts)
		return g, nil
	}
	text, err := os.ReadFile(s.File)
	if err != nil {
		return nil, err
	}
	for e, err := range files.Read(bytes.NewReader(text), files.Options{Verb: codecs.Follow}) {
		if err != nil {
			return nil, err
		}
		g.follow(g.account(e.ActorID), g.account(e.ObjectID))
	}
	return g, nil
}

// generate gives each account about 20 follows, of authors drawn by Zipf's law.
func (g *graph) generate(accounts int) {
	g.name = fmt.Sprint("generated, ", accounts, " accounts")
	random := rand.New(rand.NewPCG(1, 2))
	popular := rand.NewZipf(random, 1.01, float64(accounts)/500, uint64(accounts-1))
	for i := range accounts {
		g.account(fmt.Sprint("u", i))
	}
	for reader := range int32(accounts) {
		for range 1 + int(random.ExpFloat64()*20) {
			g.follow(reader, int32(popular.Uint64()))
		}
	}
}

func (g *graph) account(id string) int32 {
	i, known := g.index[id]
	if !known {
		i = int32(len(g.accounts))
		g.index[id], g.accounts, g.followers, g.following = i, append(g.accounts, id), append(g.followers, nil), append(g.following, nil)
	}
	return i
}

func (g *graph) follow(reader, author int32) {
	if reader != author && !slices.Contains(g.following[reader], author) {
		g.followers[author], g.following[reader], g.edges = append(g.followers[author], reader), append(g.following[reader], author), g.edges+1
	}
}

// follows returns every edge as an event from long ago, which makes nobody active.
func (g *graph) follows() (lines [][]byte) {
	for reader, authors := range g.following {
		for _, author := range authors {
			lines = append(lines, fmt.Appendf(nil, `{"actorId":%q,"verb":"follow","objectId":%q,"publishAt":1000000000}`, g.accounts[reader], g.accounts[author]))
		}
	}
	return lines
}

// post is a generated post.
type post struct {
	id     string
	author int32
	at     time.Time
}

// writer makes posts with rising times and ids of ten characters.
type writer struct {
	*graph
	random *rand.Rand
	last   time.Time
	count  int
}

func (g *graph) writer() *writer { return &writer{graph: g, random: rand.New(rand.NewPCG(3, 4))} }

// anyone draws every account as often.
func (w *writer) anyone() int32 { return w.random.Int32N(int32(len(w.accounts))) }

// followed draws the author of a random reader's random follow, so those with more followers post more.
func (w *writer) followed() int32 {
	for {
		if authors := w.following[w.anyone()]; len(authors) > 0 {
			return authors[w.random.IntN(len(authors))]
		}
	}
}

func (w *writer) post(author int32) post {
	w.count, w.last = w.count+1, w.last.Add(time.Microsecond)
	if time.Since(w.last) > time.Microsecond {
		w.last = time.Now().UTC().Truncate(time.Microsecond)
	}
	return post{fmt.Sprintf("p%09d", w.count), author, w.last}
}

// posts makes posts until they have about so many entries in feeds.
func (w *writer) posts(entries int, author func() int32) (all []post) {
	for entries > 0 {
		all = append(all, w.post(author()))
		entries -= w.entries(all[len(all)-1:])
	}
	return all
}

func (g *graph) entries(posts []post) (n int) {
	for _, p := range posts {
		n += 1 + len(g.followers[p.author])
	}
	return n
}

func (g *graph) line(p post) []byte {
	return fmt.Appendf(nil, `{"activityId":%q,"actorId":%q,"verb":"post","objectId":%[1]q,"publishAt":%[3]q,"visibility":"public","content":"Generated post %[1]s, with about as many words as a short one has."}`,
		p.id, g.accounts[p.author], p.at.Format(time.RFC3339Nano))
}

func (g *graph) lines(posts []post) (lines [][]byte) {
	for _, p := range posts {
		lines = append(lines, g.line(p))
	}
	return lines
}

// timelines is the plain query: the ids of some readers' newest entries.
func (g *graph) timelines(posts []post, readers []int32, n int) (feeds [][]string) {
	byAuthor := map[int32][]post{}
	for _, p := range posts {
		byAuthor[p.author] = append(byAuthor[p.author], p)
	}
	for _, reader := range readers {
		all, ids := slices.Clone(byAuthor[reader]), []string{}
		for _, author := range g.following[reader] {
			all = append(all, byAuthor[author]...)
		}
		slices.SortFunc(all, func(a, b post) int { return cmp.Compare(b.id, a.id) })
		for _, p := range all[:min(len(all), n)] {
			ids = append(ids, p.id)
		}
		feeds = append(feeds, ids)
	}
	return feeds
}

// some returns n different accounts that pass a test, or fewer if there are not as many.
func (w *writer) some(n int, keep func(int32) bool) (accounts []int32) {
	for _, i := range w.random.Perm(len(w.accounts)) {
		if len(accounts) < n && keep(int32(i)) {
			accounts = append(accounts, int32(i))
		}
	}
	return accounts
}

func everyone(int32) bool { return true }

func joined(lines [][]byte) io.Reader { return bytes.NewReader(bytes.Join(lines, []byte("\n"))) }
