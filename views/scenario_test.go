package views_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/rank"
	"github.com/freshetfeed/freshet/views/textsearch"
)

// driven is the production topology in the test driver.
type driven struct {
	testing.TB
	*topology.Driver
	feeds            *views.Feeds
	redis, namespace string
}

func drive(t testing.TB, feedCap, pushLimit int, changes ...func(*server.Options)) *driven {
	t.Helper()
	o := server.Defaults()
	o.DataDir, o.Namespace, o.Redis, o.Elasticsearch = t.TempDir(), testenv.Namespace(t), testenv.Redis(t), testenv.RealSearch()
	o.FeedCap, o.PushLimit, o.ActiveWindow = feedCap, pushLimit, time.Hour
	for _, change := range changes {
		change(&o)
	}
	s, driver, err := server.Drive(t.Context(), o, slog.New(slog.NewTextHandler(t.Output(), nil)))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return &driven{t, driver, s.API().Feeds, o.Redis, o.Namespace}
}

var eventLine = regexp.MustCompile(`^(\d+) (\S+) (\S+) (\S+)(?: as (\S+))?(?: (public|unlisted|followers|private))?(?: (.+))?$`)

// send takes events as scenario files spell them.
func (d *driven) send(lines ...string) {
	d.Helper()
	for _, line := range lines {
		m := eventLine.FindStringSubmatch(line)
		require.NotNil(d, m, "cannot read %q", line)
		id := cmp.Or(m[5], strings.Join([]string{m[2], m[3], m[4], m[1]}, "/"))
		if m[3] == "post" {
			id = cmp.Or(m[5], m[4])
		}
		object, objectType := m[4], ""
		if kind, rest, typed := strings.Cut(object, ":"); typed {
			object, objectType = rest, kind
		}
		text := fmt.Sprintf(`{"activityId":%q,"publishAt":%s,"actorId":%q,"verb":%q,"objectId":%q`, id, m[1], m[2], m[3], object)
		for field, value := range map[string]string{"visibility": m[6], "content": m[7], "objectType": objectType} {
			if value != "" {
				text += fmt.Sprintf(",%q:%q", field, value)
			}
		}
		require.NoError(d, ingest.Inbox.Publish(d.Context(), d.Driver, topology.Record[[]byte]{Value: []byte(text + "}")}))
	}
	require.NoError(d, d.feeds.Sync(d.Context()))
}

// read pages through a feed, and spells each entry's text where want does.
func (d *driven) read(want []string, page func(views.Query) (views.Page, error)) (got []string) {
	d.Helper()
	for q := (views.Query{Limit: 2}); ; {
		p, err := page(q)
		require.NoError(d, err)
		for _, e := range p.Entries {
			name := e.ObjectID
			switch e.Verb {
			case codecs.Share:
				name = e.ActorID + ">" + e.Object.ObjectID
			case codecs.Comment:
				name = e.ActivityID
			}
			if len(got) < len(want) && strings.Contains(want[len(got)], "=") {
				name += "=" + strconv.Quote(e.Content)
			}
			got = append(got, name)
		}
		q.Cursor = p.Cursor
		if q.Cursor == "" {
			return got
		}
	}
}

func (d *driven) check(line string) {
	d.Helper()
	what, answer, _ := strings.Cut(line, ":")
	words, want := strings.Fields(what), append([]string(nil), strings.Fields(answer)...)
	switch words[0] {
	case "timeline":
		// First as the last check left the cache, then from a full one.
		for range 2 {
			require.Equal(d, want, d.read(want, func(q views.Query) (views.Page, error) {
				q.Reader = words[1]
				return d.feeds.Timeline(d.Context(), q)
			}), line)
			require.NoError(d, d.feeds.Warm(d.Context(), words[1]))
		}
	case "profile", "comments", "search", "hot":
		require.Equal(d, want, d.read(want, func(q views.Query) (views.Page, error) {
			q.Reader = strings.TrimPrefix(words[3], "nobody")
			switch words[0] {
			case "comments":
				return d.feeds.Comments(words[1], q)
			case "search":
				return textsearch.Page(d.Context(), d.feeds, words[1], q)
			case "hot":
				return d.feeds.HotLists().(*rank.Lists).Page(d.Context(), "", 0, q)
			}
			return d.feeds.Profile(d.Context(), words[1], q)
		}), line)
	case "followers":
		page, err := d.feeds.Followers(words[1], views.Query{Reader: strings.TrimPrefix(words[3], "nobody")})
		require.NoError(d, err)
		require.Equal(d, want, page.Accounts, line)
	case "export":
		var texts []string
		for e, err := range d.feeds.Export(d.Context(), words[2]) {
			require.NoError(d, err)
			texts = append(texts, strings.Fields(e.Content)...)
		}
		require.ElementsMatch(d, want, texts, line)
	case "dead":
		var causes []string
		for letter, err := range topology.DeadLetters.Read(d.Context(), d.Driver) {
			require.NoError(d, err)
			causes = append(causes, letter.Value.Cause)
		}
		require.Equal(d, want[0], strconv.Itoa(len(causes)), "%s: %q", line, causes)
	default:
		d.Fatalf("cannot read %q", line)
	}
}

func (d *driven) play(scenario string, shuffled bool) {
	var events []string
	for line := range strings.Lines(scenario) {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || line[0] == '#':
		case line == "in order":
			shuffled = false
		case line[0] >= '0' && line[0] <= '9':
			events = append(events, line)
		default:
			if shuffled {
				slices.Reverse(events)
				events = append(events, events...)
			}
			d.send(events...)
			d.check(line)
			events = nil
		}
	}
	require.Empty(d, events, "a scenario must end with a check")
}

func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("../testdata/scenarios/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		scenario, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, shuffled := range []bool{false, true} {
			for _, settings := range [][2]int{{1000, 10_000}, {1, 0}} {
				t.Run(fmt.Sprint(filepath.Base(file), " shuffled=", shuffled, " cap=", settings[0]), func(t *testing.T) {
					t.Parallel()
					drive(t, settings[0], settings[1]).play(string(scenario), shuffled)
				})
			}
		}
	}
}
