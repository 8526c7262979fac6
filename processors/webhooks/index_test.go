package webhooks

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
)

func some[T any](random *rand.Rand, all ...T) []T {
	return slices.DeleteFunc(all, func(T) bool { return random.IntN(4) > 0 })
}

func TestTheIndexFindsWhatAScanFinds(t *testing.T) {
	random, all := rand.New(rand.NewPCG(1, 2)), map[string]Subscription{}
	term := func(from int) Term {
		rules, err := Rules{
			ActorIDs: some(random, "c", "b", "a"), Tags: some(random, "z", "y", "x"),
			Verbs: some(random, codecs.Post, codecs.Delete, codecs.Like, codecs.Unlike, codecs.Block),
		}.Checked()
		require.NoError(t, err)
		return Term{rules, codecs.Time(from)}
	}
	for i := range 200 {
		id := fmt.Sprintf("%03d", i)
		all[id] = Subscription{ID: id, URL: "u", Created: 1, Former: term(random.IntN(3)), Current: term(3 + random.IntN(3))}
	}
	index, matches := NewIndex(maps.All(all)), 0
	for range 500 {
		e := codecs.Event{
			ActorID: string(rune('a' + random.IntN(4))), Tags: some(random, "x", "x", "y", "w"), PublishAt: codecs.Time(random.IntN(9)), ReceivedAt: codecs.Time(random.IntN(9)),
			Verb: []codecs.Verb{codecs.Post, codecs.Comment, codecs.Like, codecs.Block, codecs.View}[random.IntN(5)],
		}
		var want, got []string
		for id, s := range all {
			if rules := s.rulesFor(&e); rules != nil && rules.match(&e) {
				want = append(want, id)
			}
		}
		for _, s := range index.Match(&e) {
			got = append(got, s.ID)
		}
		slices.Sort(want)
		require.Equal(t, want, got)
		matches += len(got)
	}
	require.Positive(t, matches)
}

func TestTextWrittenOutOfSightIsNotDisclosed(t *testing.T) {
	now := Standing{Public: true, Post: &codecs.Event{Content: "final"}}
	edit, shown := new(Rules).Disclose(codecs.Event{Verb: codecs.Edit, Content: "draft", Given: codecs.HasContent}, now)
	require.True(t, shown)
	require.Equal(t, "final", edit.Content)
	_, shown = new(Rules).Disclose(codecs.Event{Verb: codecs.Post, Content: "draft", Visibility: codecs.Private}, now)
	require.False(t, shown)
}
