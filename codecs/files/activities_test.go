package files_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/codecs/activitystreams"
	"github.com/freshetfeed/freshet/codecs/files"
)

// activities reads documents that are written with ' for ".
func activities(t *testing.T, documents ...string) []codecs.Event {
	events, problems := read(strings.ReplaceAll(strings.Join(documents, "\n"), "'", `"`), "")
	require.Empty(t, problems)
	return events
}

func TestAnUnlistedPostCorrectsOneStoredAsPublicAndUndoesNoEdit(t *testing.T) {
	const public, unlisted, private = `'to':'Public'`, `'to':'a/followers','cc':'Public'`, `'to':'b'`
	const first, later = "'2026-03-01T10:00:00Z'", "'2026-03-01T11:00:00Z'"
	create := func(addressing string) string {
		return `{'type':'Note','attributedTo':'a','content':'hi','published':` + first + `,` + addressing + `}`
	}
	update := func(id, at, addressing string) string {
		return `{'type':'Update','id':'` + id + `','actor':'a','published':` + at + `,'object':{'type':'Note','id':'n',` + addressing + `}}`
	}
	got, stored := activities(t, create(unlisted)), activities(t, create(public))[0]
	require.Len(t, got, 2)
	correction, post := got[0], got[1]
	require.Equal(t, []any{stored.ActivityID, codecs.Unlisted}, []any{post.ActivityID, post.Visibility})
	require.Equal(t, []any{codecs.Edit, stored.ActivityID, codecs.Unlisted}, []any{correction.Verb, correction.ObjectID, correction.Visibility})
	require.False(t, correction.HasText())
	require.True(t, activities(t, update("!", first, private))[0].Claim().Beats(correction.Claim()))

	correction = activities(t, update("u", first, unlisted))[0]
	require.True(t, correction.Claim().Beats(activities(t, update("u", first, public))[0].Claim()))
	require.True(t, activities(t, update("!", later, private))[0].Claim().Beats(correction.Claim()))

	require.Len(t, activities(t, `{'type':'Note','id':'n','attributedTo':'a',`+unlisted+`}`), 1, "without a time nothing is corrected")
	require.Len(t, activities(t, `{'actorId':'a','verb':'post','visibility':'unlisted','publishAt':`+first+`}`), 1)
}

func TestInAFileAPostThatIsSentAgainLosesToItsEdit(t *testing.T) {
	const update = `{'type':'Update','actor':'a','object':{'type':'Note','id':'n','published':'2026-03-01T10:00:00Z'`
	got := activities(t, update+`}}`, update+`,'updated':'2026-03-01T11:00:00Z'}}`)
	got[0].Accept(got[1].PublishAt+1, 0, nil)
	require.True(t, got[1].Claim().Beats(got[0].Claim()))
}

func TestAModeratorsRemovalIsSentWithAWarning(t *testing.T) {
	for document, warned := range map[string]bool{
		`{'type':'Delete','actor':'m','object':'n','audience':'g','summary':''}`:                            true,
		`{'type':'Announce','actor':'g','object':{'type':'Delete','actor':'m','object':'n','summary':'x'}}`: true,
		`{'type':'Delete','actor':'m','object':{'type':'Note','id':'n','attributedTo':'a'}}`:                true,
		`{'type':'Delete','actor':'m','object':{'type':'Note','id':'n','attributedTo':'m'},'summary':'x'}`:  false,
		`{'type':'Delete','actor':'m','object':'n','audience':'g'}`:                                         false,
		`{'type':'Delete','actor':'m','object':'n','summary':'M deleted a note'}`:                           false,
	} {
		var verbs []codecs.Verb
		var warning files.Warning
		for e, err := range files.Read(strings.NewReader(strings.ReplaceAll(document, "'", `"`)), files.Options{}) {
			if !errors.As(err, &warning) {
				require.NoError(t, err)
				verbs = append(verbs, e.Verb)
			}
		}
		require.Equal(t, []codecs.Verb{codecs.Delete}, verbs, document)
		require.Equal(t, warned, errors.Is(warning.Cause, activitystreams.Removal{ActorID: "m", ObjectID: "n"}), document)
	}
}
