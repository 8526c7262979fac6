package activitystreams_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/codecs/activitystreams"
)

const received codecs.Time = 1 << 61

// events reads a body as the server does.
func events(t *testing.T, body string) (all []codecs.Event, skipped int, err error) {
	lines, skipped, err := activitystreams.Lines([]byte(body), received)
	if len(lines) > 0 {
		require.NoError(t, codecs.ParseBatch(lines, received, func(_ int, e codecs.Event, _ []byte) { all = append(all, e) }))
	}
	return all, skipped, err
}

// outcome spells what becomes of a document that is written with ' for ".
func outcome(t *testing.T, document string) string {
	all, skipped, err := events(t, strings.ReplaceAll(document, "'", `"`))
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, e := range all {
		words = append(words, fmt.Sprint(e.ActorID, " ", e.Verb, " ", e.ObjectID))
		if e.Given&codecs.HasVisibility != 0 {
			words = append(words, e.Visibility.String())
		}
	}
	return strings.Join(words, " ") + strings.Repeat("skipped", skipped)
}

func TestAddressingErrsTowardsPrivate(t *testing.T) {
	const unlisted = followersAndPublic
	const public, followers, direct = `,'to':['https://www.w3.org/ns/activitystreams#Public']`, `,'to':'a/followers'`, `,'to':['b']`
	for _, c := range []struct{ activity, object, want string }{
		{public, public, "public"}, {public, "", "public"}, {"", public, "public"},
		{unlisted, unlisted, "unlisted"}, {unlisted, "", "unlisted"}, {public, unlisted, "unlisted"}, {unlisted, public, "unlisted"},
		{unlisted, followers, "followers"}, {followers, unlisted, "followers"}, {direct, unlisted, "private"},
		{`,'to':['b','a/followers'],'cc':['c','Public']`, "", "unlisted"}, {`,'to':'https://h.example/followers/a','cc':'Public'`, "", "unlisted"},
		{`,'to':[],'cc':'Public'`, "", "unlisted"}, {`,'to':'a/followers','bcc':'Public'`, "", "unlisted"},
		{`,'to':'community','cc':['Public','community/followers']`, "", "public"}, {`,'to':['community','Public'],'cc':'a/followers'`, "", "public"},
		{followers + `,'audience':'Public'`, "", "public"},
		{followers, followers, "followers"}, {public, followers, "followers"}, {followers, public, "followers"},
		{"", "", "private"}, {direct, direct, "private"}, {public, direct, "private"}, {public, `,'to':[]`, "private"},
		{`,'to':'b/followers'`, "", "private"}, {`,'to':'https://b.example/#Public'`, "", "private"}, {`,'audience':'group'`, "", "private"},
		{public + `,'directMessage':true`, public, "private"},
	} {
		create := `{'type':'Create','actor':'a'` + c.activity + `,'object':{'type':'Note','id':'n','content':'hi'` + c.object
		require.Equal(t, "a post n "+c.want, outcome(t, create+"}}"), c)
		reply := map[bool]string{true: "a comment p", false: "skipped"}[c.want == "public" || c.want == "unlisted"]
		require.Equal(t, reply, outcome(t, create+`,'inReplyTo':'p'}}`), c)
	}
	for addressing, want := range map[string][2]string{
		public: {"a like p", "a share p"}, unlisted: {"a like p", "a share p"},
		"": {"a like p", "skipped"}, followers: {"skipped", "skipped"}, direct: {"skipped", "skipped"},
	} {
		for i, kind := range []string{"Like", "Announce"} {
			require.Equal(t, want[i], outcome(t, `{'type':'`+kind+`','actor':'a','object':'p'`+addressing+`}`), addressing)
		}
	}
}

func TestActivities(t *testing.T) {
	const follow, create = `{'type':'Follow','actor':'a','object':'b'}`, `{'type':'Create','actor':'a','to':'Public','object':{'type':'Page','id':'n'}}`
	for document, want := range map[string]string{
		follow: "a follow b",
		`{'type':['x:Y','as:Block'],'actor':{'id':'a'},'object':['b']}`:                                                "a block b",
		`{'type':'Block','actor':'a','object':'b','target':'community'}`:                                               "skipped",
		`{'type':'Undo','actor':'a','object':` + follow + `}`:                                                          "a unfollow b",
		`{'type':'Undo','actor':'c','object':` + follow + `}`:                                                          "actor: is not the actor of the activity that is undone",
		`{'type':'Undo','actor':'a','object':'follow/1'}`:                                                              "object: does not say what is undone: embed the activity, not only its id",
		`{'type':'Undo','actor':'a','object':{'type':'Announce','object':'p'}}`:                                        "a unshare p",
		`{'type':'Undo','actor':'a','object':{'type':'Like','to':'b','object':'p'}}`:                                   "skipped",
		`{'type':'Reject','actor':'b','object':` + follow + `}`:                                                        "a unfollow b",
		`{'type':'Reject','actor':'c','object':` + follow + `}`:                                                        "actor: is not the account that was followed",
		`{'type':'Accept','actor':'b','object':` + follow + `}`:                                                        "skipped",
		`{'type':'Delete','actor':'a','object':{'type':'Tombstone','id':'n'}}`:                                         "a delete n",
		`{'type':'Delete','actor':'a','object':'a'}`:                                                                   "a erase a",
		`{'type':'Delete','actor':'a','object':'a','removeData':false}`:                                                "skipped",
		`{'type':'Update','actor':'a','object':{'type':'Person','id':'a'}}`:                                            "skipped",
		`{'type':'Update','actor':'a','object':{'id':'n','content':'x'}}`:                                              "a edit n",
		`{'type':'Update','actor':'a','to':'b','object':{'type':'Note','id':'n'}}`:                                     "a edit n private",
		`{'type':'Update','actor':'a','to':'b','object':{'type':'Note','id':'n','inReplyTo':'p'}}`:                     "skipped",
		`{'type':'Announce','actor':'g','to':'Public','object':` + create + `}`:                                        "a post n public g share n",
		`{'type':'Announce','actor':'g','to':'g/followers','object':` + create + `}`:                                   "a post n private",
		`{'type':'Video','id':'n','to':'Public','attributedTo':[{'type':'Group','id':'g'},'a']}`:                       "a post n public",
		`{'type':'Create','actor':'c','object':{'type':'Note','attributedTo':'a'}}`:                                    "actor: is not the author that the object names",
		`{'type':'Create','actor':'a','object':'n'}`:                                                                   "object: is only a link, which is not fetched: embed the post",
		`{'type':'Like','actor':'a','object':['p','q']}`:                                                               "object: names 2, and an event has one",
		`{'type':'Like','actor':'a','object':'p','to':7}`:                                                              "to: must be a string, an object, or a list of them",
		`{'type':'Like','actor':'a','object':'p','to':'b','to':'Public'}`:                                              "to: is given twice, with different values",
		`{'first':{'orderedItems':[` + follow + `,'link'],'type':'OrderedCollectionPage'},'type':'OrderedCollection'}`: "a follow bskipped",
		" ": "no activity: expected a JSON object",
	} {
		require.Equal(t, want, outcome(t, document), document)
	}
}

// followersAndPublic is how Mastodon addresses what is unlisted.
const followersAndPublic = `,'to':['a/followers'],'cc':['as:Public']`

func TestWhatIsDoneToUnlistedPosts(t *testing.T) {
	const unlisted, public = followersAndPublic, `,'to':'Public'`
	wrap := func(kind, actor, addressing, object string) string {
		return `{'type':'` + kind + `','actor':'` + actor + `'` + addressing + `,'object':` + object + `}`
	}
	note := func(members string) string { return `{'type':'Note','id':'n','content':'hi'` + members + `}` }
	for document, want := range map[string]string{
		wrap("Update", "a", unlisted, note(unlisted)):                                          "a edit n unlisted",
		wrap("Update", "a", unlisted, note(unlisted+`,'inReplyTo':'p'`)):                       "a edit n",
		wrap("Update", "a", `,'to':['a/followers']`, note(unlisted)):                           "a edit n followers",
		wrap("Update", "a", `,'to':'a/followers'`, `{'type':'Question','id':'n'`+unlisted+`}`): "a edit n unlisted",
		wrap("Update", "a", `,'to':'b'`, `{'type':'Question','id':'n'`+unlisted+`}`):           "a edit n private",
		wrap("Undo", "a", public, wrap("Announce", "a", unlisted, "'n'")):                      "a unshare n",
		wrap("Announce", "g", public, wrap("Create", "a", unlisted, note(unlisted))):           "a post n unlisted g share n",
		wrap("Announce", "g", `,'cc':'Public'`, wrap("Create", "a", public, note(public))):     "a post n public g share n",
		wrap("Announce", "g", `,'cc':'Public'`, wrap("Create", "a", "", note(""))):             "a post n unlisted g share n",
	} {
		require.Equal(t, want, outcome(t, document), document)
	}
}

func TestAMemberMayBeRepeatedIfThatChangesNothing(t *testing.T) {
	const like = `{'type':'Like','actor':'a','object':'p'}`
	for document, want := range map[string]string{
		`{'type':'OrderedCollection','totalItems':0,'orderedItems':[],'totalItems':1,'orderedItems':[` + like + `]}`: "a like p",
		`{'type':'OrderedCollection','orderedItems':[],'orderedItems':[]}`:                                           "skipped",
		`{'@context':'x','@context':['y'],'items':[` + like + `],'items':[` + like + `]}`:                            "a like p a like p",
		`{'type':'Like','actor':{'id':'a','id':'a'},'to':['Public',{}],'object':'p','to':['Public',{}]}`:             "a like p",
		`{'type':'Like','actor':{'id':'a','id':'b'},'object':'p'}`:                                                   "id: is given twice, with different values",
	} {
		require.Equal(t, want, outcome(t, document), document)
	}
}

func TestAnUpdateOfAnUneditedPostLosesToEveryEdit(t *testing.T) {
	update := func(kind, members string) string {
		return `{"type":"Update","actor":"a","object":{"type":"` + kind + `","id":"n","published":"2026-03-01T10:00:00Z"` + members + `}}`
	}
	wins := func(body string) string {
		all, _, err := events(t, body)
		require.NoError(t, err)
		for i := range all {
			all[i].Accept(received, 0, func() string { return "id" })
		}
		if all[0].Claim().Beats(all[1].Claim()) {
			return all[0].Content
		}
		return all[1].Content
	}
	const resent, edited = `,"content":"old"`, `,"content":"new","updated":"2026-03-01T11:00:00Z"`
	require.Equal(t, "new", wins(update("Question", resent)+update("Question", edited)))
	require.Equal(t, "new", wins(`{"orderedItems":[`+update("Note", edited)+","+update("Note", resent)+`]}`))
	require.Equal(t, "newer", wins(update("Note", edited)+update("Note", `,"content":"newer"`)), "a request is dated on receipt")
}

func TestAPollKeepsItsOptions(t *testing.T) {
	for member, want := range map[string]string{"oneOf": `{"options":["eel","pike"]}`, "anyOf": `{"options":["eel","pike"],"multiple":true}`} {
		all, _, err := events(t, `{"type":"Question","attributedTo":"a","`+member+`":[{"name":"eel","replies":{"totalItems":3}},{"name":"pike"}]}`)
		require.NoError(t, err)
		require.JSONEq(t, want, all[0].Meta)
	}
}

func TestAPartialUpdateKeepsTheText(t *testing.T) {
	got, _, err := events(t, `{"type":"Update","actor":"a","object":{"type":"Note","id":"n","summary":"CW: food"}}`)
	require.NoError(t, err)
	require.Equal(t, codecs.HasMeta, got[0].Given&(codecs.HasMeta|codecs.HasContent))
	require.Equal(t, "skipped", outcome(t, `{'type':'Update','actor':'a','object':{'type':'Page','id':'n','name':'A title'}}`))
}

func outbox(t testing.TB) string {
	text, err := os.ReadFile("../../testdata/import/outbox.json")
	require.NoError(t, err)
	return string(text)
}

func TestAnOutbox(t *testing.T) {
	all, skipped, err := events(t, outbox(t))
	require.NoError(t, err)
	require.Equal(t, 2, skipped)
	require.Len(t, all, 3)
	require.JSONEq(t, `{"activityId":"https://river.example/users/heron/statuses/1/activity","actorId":"https://river.example/users/heron",
		"verb":"post","objectId":"https://river.example/users/heron/statuses/1","publishAt":"2026-01-31T12:01:00Z","visibility":"public",
		"content":"Fog on the weir, café closed\n\n#weather","tags":["weather"]}`, string(all[0].AppendJSON(nil)))
	require.Equal(t, []codecs.Visibility{codecs.Followers, codecs.Private}, []codecs.Visibility{all[1].Visibility, all[2].Visibility})
}

func TestAReplyIsNamedByItsOwnIDAndItsMarkupIsText(t *testing.T) {
	all, _, err := events(t, `{"type":"Create","id":"c","actor":"a","to":"Public","published":"2015-12-12T12:34Z","object":{"type":"Note","id":"n",
		"inReplyTo":"p","summary":"food","contentMap":{"en":"<p>1 &lt; 2<br>yes<script>no()</script></p>\n<p><b>a</b> <i>b</i></p>"},"attachment":{"url":"u"}}}`)
	require.NoError(t, err)
	require.JSONEq(t, `{"activityId":"n","actorId":"a","verb":"comment","objectId":"p","publishAt":"2015-12-12T12:34:00Z",
		"content":"1 < 2\nyes\n\na b","meta":{"summary":"food","attachments":["u"]}}`, string(all[0].AppendJSON(nil)))
}

func TestAnUndoWinsWhicheverWayACollectionRuns(t *testing.T) {
	const follow = `{"type":"Follow","actor":"a","object":"b"}`
	all, _, err := events(t, `{"type":"OrderedCollection","orderedItems":[{"type":"Undo","actor":"a","object":`+follow+`},`+follow+`]}`)
	require.NoError(t, err)
	for i := range all {
		all[i].Accept(received+codecs.Time(i), 0, func() string { return "id" })
	}
	require.True(t, all[0].Claim().Beats(all[1].Claim()))
}

func TestABodyIsTakenWholeOrNotAtAll(t *testing.T) {
	const like = `{"type":"Like","actor":"a","object":"p"}`
	lines, _, err := activitystreams.Lines([]byte(`[`+like+`,{"type":"Flag"},{"type":"Like","object":"p"}]`), received)
	require.Empty(t, lines)
	require.Equal(t, codecs.Invalids{{Index: 2, Field: "actor", Cause: "is required"}}, err)
	_, _, err = activitystreams.Lines([]byte(strings.Repeat(like, codecs.MaxBatchEvents+1)), received)
	require.ErrorIs(t, err, codecs.ErrTooManyEvents)
}

func FuzzLines(f *testing.F) {
	f.Add(outbox(f))
	f.Add(`{"type":"Announce","actor":"g","to":"Public","object":{"type":"Update","actor":"a","object":{"id":"n","content":"<p>x","inReplyTo":"p"}}}`)
	f.Add(`[{"type":"Undo","actor":"a","object":{"type":"Like","object":"p"}},{"type":"Note","attributedTo":"a","to":"a/followers"}]`)
	f.Add(`{"type":"Question","attributedTo":"a","to":["a/followers"],"to":["a/followers"],"cc":"Public","anyOf":[{"name":"x","name":"x"}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		all, _, _ := events(t, body)
		for _, e := range all {
			if e.Verb == codecs.Share || e.Verb == codecs.Comment || e.Verb == codecs.Post && (e.Visibility == codecs.Public || e.Visibility == codecs.Unlisted) {
				require.True(t, strings.Contains(body, "Public") || strings.Contains(body, `\u`), "published without being addressed to the public")
			}
		}
	})
}
