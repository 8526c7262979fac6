package search_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/stores/search"
)

func find(t *testing.T, index search.Index, q search.Query, after codecs.Ref, n int) []codecs.Ref {
	refs, err := index.Find(t.Context(), q, after, n)
	require.NoError(t, err)
	return append([]codecs.Ref{}, refs...)
}

// modelDoc is a document with the audience and the terms that the index should give it.
type modelDoc struct {
	search.Doc
	audience search.Audience
	terms    []string
}

func (d modelDoc) matches(q search.Query) bool {
	for _, term := range q.Terms {
		if !slices.Contains(d.terms, term) {
			return false
		}
	}
	byActor := q.Actors == nil || slices.Contains(q.Actors, d.Entry.ActorID)
	allowed := q.Allowed == 0 || q.Allowed&d.audience != 0
	return !d.Gone && byActor && allowed && q.Except[d.Entry.ActorID]&d.audience == 0
}

func randomDoc(random *rand.Rand, version int64) modelDoc {
	d := modelDoc{Doc: doc(fmt.Sprint(random.IntN(300)), fmt.Sprint("u", random.IntN(6)), codecs.Time(random.IntN(50)), version)}
	kind := random.IntN(4)
	d.Entry.Visibility = []codecs.Visibility{codecs.Public, codecs.Unlisted, codecs.Followers, codecs.Private}[kind]
	d.audience = []search.Audience{search.Public, search.Unlisted, search.Followers, search.Private}[kind]
	d.terms = []string{fmt.Sprint("a", random.IntN(2)), fmt.Sprint("b", random.IntN(2))}
	d.Entry.Content = d.terms[0] + " " + d.terms[1]
	if random.IntN(4) == 0 {
		d.Entry.Verb, d.audience, d.terms = codecs.Share, search.Shared, nil
	}
	if random.IntN(6) == 0 {
		d.Hidden, d.audience = true, search.Hidden
	}
	d.Gone = random.IntN(8) == 0
	return d
}

func randomQuery(random *rand.Rand) (q search.Query) {
	audiences := func() search.Audience { return search.Audience(random.IntN(int(search.AllAudiences) + 1)) }
	if random.IntN(2) == 0 {
		q.Actors = []string{}
		for _, actor := range random.Perm(7)[:random.IntN(5)] {
			q.Actors = append(q.Actors, fmt.Sprint("u", actor))
		}
	}
	q.Terms = []string{fmt.Sprint("a", random.IntN(3)), "b0"}[:random.IntN(3)]
	if random.IntN(2) == 0 {
		q.Allowed = audiences()
	}
	q.Except = map[string]search.Audience{}
	for range random.IntN(4) {
		q.Except[fmt.Sprint("u", random.IntN(7))] = audiences()
	}
	return q
}

func TestFindEqualsAFilterOfAllDocuments(t *testing.T) {
	index, _ := backEnd(t)("one")
	random, model := rand.New(rand.NewPCG(4, 0)), map[string]modelDoc{}
	for version := range int64(6) {
		var docs []search.Doc
		for range 100 {
			d := randomDoc(random, version+1)
			model[d.Key], docs = d, append(docs, d.Doc)
		}
		write(t, index, docs...)
		for range 40 {
			q, after, n := randomQuery(random), codecs.Top, 1+random.IntN(40)
			if random.IntN(2) == 0 {
				after = docs[random.IntN(len(docs))].Entry.Ref()
			}
			want := []codecs.Ref{}
			for _, d := range model {
				if d.matches(q) && d.Entry.Ref().Compare(after) > 0 {
					want = append(want, d.Entry.Ref())
				}
			}
			slices.SortFunc(want, codecs.Ref.Compare)
			require.Equal(t, want[:min(len(want), n)], find(t, index, q, after, n), "%+v after %v", q, after)
		}
	}
}

func TestMoreActorsAreLeftOutThanOneClauseHolds(t *testing.T) {
	index, _ := backEnd(t)("one")
	kept := doc("kept", "a", 1, 1)
	docs, except := []search.Doc{kept}, map[string]search.Audience{"a": search.Private}
	for i := range 70_000 {
		actor := fmt.Sprint("u", i)
		except[actor] = search.AllAudiences
		if i%100 == 0 {
			docs = append(docs, doc(actor, actor, 2, 1))
		}
	}
	write(t, index, docs...)
	require.Equal(t, []codecs.Ref{kept.Entry.Ref()}, find(t, index, search.Query{Except: except}, codecs.Top, 10))
}
