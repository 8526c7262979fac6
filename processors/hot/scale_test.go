//go:build scale

package hot_test

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"html"
	"net/url"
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
	"github.com/freshetfeed/freshet/processors/hot"
)

func dataset(t *testing.T, name string) []byte {
	require.NotEmpty(t, os.Getenv("FRESHET_DATASETS"), "FRESHET_DATASETS must name the folder that holds %s", name)
	data, err := os.ReadFile(filepath.Join(os.Getenv("FRESHET_DATASETS"), name))
	require.NoError(t, err)
	return data
}

func inOrder(events []codecs.Event) []codecs.Event {
	slices.SortStableFunc(events, func(a, b codecs.Event) int { return cmp.Compare(a.PublishAt, b.PublishAt) })
	return events
}

type row struct {
	ID      string `xml:"Id,attr"`
	Type    string `xml:"PostTypeId,attr"`
	Vote    string `xml:"VoteTypeId,attr"`
	Post    string `xml:"PostId,attr"`
	Owner   string `xml:"OwnerUserId,attr"`
	User    string `xml:"UserId,attr"`
	Created string `xml:"CreationDate,attr"`
	Title   string `xml:"Title,attr"`
	Body    string `xml:"Body,attr"`
	Tags    string `xml:"Tags,attr"`
}

// quantum turns Quantum Computing Stack Exchange into events: questions and answers are posts, and favourites likes.
func quantum(t *testing.T) (events []codecs.Event) {
	markup := regexp.MustCompile(`<[^>]*>`)
	for _, file := range []string{"Posts", "Comments", "Votes"} {
		var table struct {
			Rows []row `xml:"row"`
		}
		require.NoError(t, xml.Unmarshal(dataset(t, "stackexchange-quantum/"+file+".xml"), &table))
		for _, r := range table.Rows {
			at, err := time.Parse("2006-01-02T15:04:05", r.Created)
			require.NoError(t, err)
			switch scope := map[string]string{"1": "questions", "2": "answers"}[r.Type]; {
			case scope != "" && r.Owner != "":
				e := event(at, r.Owner, codecs.Post, r.ID)
				e.Scope, e.Content = scope, r.Title+"\n"+html.UnescapeString(markup.ReplaceAllString(r.Body, " "))
				e.Tags = strings.FieldsFunc(r.Tags, func(c rune) bool { return c == '<' || c == '>' })
				events = append(events, e)
			case file == "Comments" && r.User != "":
				events = append(events, event(at, r.User, codecs.Comment, r.Post))
			case r.Vote == "5":
				events = append(events, event(at, r.User, codecs.Like, r.Post))
			}
		}
	}
	return inOrder(events)
}

// movies turns MovieTweetings into events: a rating is a like. A film is posted at its first rating, and again at the
// first that comes after that post has expired, so every rating is judged.
func movies(t *testing.T) (events []codecs.Event) {
	var likes []codecs.Event
	for line := range strings.FieldsSeq(string(dataset(t, "movietweetings-100k/ratings.dat"))) {
		fields := strings.Split(line, "::")
		seconds, err := strconv.ParseInt(fields[3], 10, 64)
		require.NoError(t, err)
		likes = append(likes, event(time.Unix(seconds, 0), fields[0], codecs.Like, fields[1]))
	}
	latest := map[string]codecs.Event{}
	for _, e := range inOrder(likes) {
		film, at := e.ObjectID, e.PublishAt.Time()
		if at.Sub(latest[film].PublishAt.Time()) > 7*day {
			latest[film] = event(at, "film "+film, codecs.Post, fmt.Sprint(film, "@", at.Unix()))
			events = append(events, latest[film])
		}
		e.ObjectID = latest[film].ObjectID
		events = append(events, e)
	}
	return events
}

// replay sends events up to each step in turn.
func replay(a app, events []codecs.Event, step time.Duration, look func(sent []codecs.Event)) {
	for sent := 0; sent < len(events); {
		until, end := events[sent].PublishAt.Time().Add(step), sent
		for end < len(events) && events[end].PublishAt.Time().Before(until) {
			end++
		}
		a.send(events[sent:end]...)
		sent = end
		look(events[:sent])
	}
}

func TestRealListsEqualABatchComputationAndSearchFindsKnownPosts(t *testing.T) {
	o, events := options(t, "off"), quantum(t)
	a, dates := start(t, o), 0
	replay(a, events, 14*day, func(sent []codecs.Event) {
		for _, scope := range []string{"", "questions", "answers"} {
			requireList(t, batch(sent, o.Hot, scope), a.rank(scope))
		}
		dates++
	})
	require.Zero(t, a.reconcile().Corrected)
	found := 0
	for _, e := range events {
		if title, _, _ := strings.Cut(e.Content, "\n"); e.Scope == "questions" {
			require.Contains(t, ids(a.rest("/search?limit=100&q="+url.QueryEscape(title+" "+strings.Join(e.Tags, " ")), "")), e.ObjectID, title)
			found++
		}
	}
	t.Logf("%d events; 3 lists equal at %d dates; %d questions found by their titles and tags", len(events), dates, found)
}

func TestRealTrafficIsSeldomFrozen(t *testing.T) {
	for name, events := range map[string][]codecs.Event{"quantum": quantum(t), "movies": movies(t)} {
		t.Run(name, func(t *testing.T) {
			o := options(t, "on")
			a := start(t, o)
			top, frozen, kept, looks := map[string]bool{}, map[string]bool{}, 0, 0
			replay(a, events, day, func(sent []codecs.Event) {
				// A post that a freeze keeps out of the top 100 must count too, so the plain list is taken as well.
				from, _ := slices.BinarySearchFunc(sent, sent[len(sent)-1].PublishAt.Time().Add(-9*day), func(e codecs.Event, at time.Time) int {
					return e.PublishAt.Time().Compare(at)
				})
				plain, guarded := ids(batch(sent[from:], o.Hot, "")), ids(a.page("/feed/rank?limit=100").Entries)
				for _, id := range slices.Concat(plain[:min(len(plain), 100)], guarded) {
					top[id] = true
				}
				for _, id := range a.reviews("") {
					frozen[id] = true
				}
				for _, id := range plain[:min(len(plain), 10)] {
					looks++
					if slices.Contains(guarded[:min(len(guarded), 10)], id) {
						kept++
					}
				}
			})
			t.Logf("%d events; %d posts reached a top 100; %d posts were frozen; %d of %d plain top-ten places kept", len(events), len(top), len(frozen), kept, looks)
			require.Less(t, 100*len(frozen), len(top))
		})
	}
}

func TestAViralPost(t *testing.T) {
	const steps, likes = 10, 100_000
	a := start(t, options(t, "on"))
	a.send(event(noon, "author", codecs.Post, "viral"))
	for step := range steps {
		events := crowd(fmt.Sprint("fan", step, "-"), likes, "viral", codecs.Like)
		began := time.Now()
		a.send(events...)
		t.Logf("up to %7d likes: %.1f µs a like", (step+1)*likes, float64(time.Since(began).Microseconds())/likes)
	}
	require.Equal(t, hot.Counts{Like: steps * likes}, a.rank("")[0].Counts)
	_, largest := hot.Stored(t, a.server.API().Host)
	t.Logf("the largest value has %d bytes", largest)
	require.Less(t, largest, 200)

	a.send(event(noon.Add(8*day), "author", codecs.Post, "later"))
	a.reconcile() // It spares the wait for the next sweep.
	require.Eventually(t, func() bool {
		keys, _ := hot.Stored(t, a.server.API().Host)
		return keys["members"]+keys["tallies"]+keys["listed"] == 0
	}, 2*time.Minute, 6*time.Second)
}
