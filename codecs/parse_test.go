package codecs_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
)

var received = codecs.TimeOf(time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC))

const fullEvent = `{"activityId":"e1","actorId":"Zoë","verb":"post","objectId":"p1","targetId":"t1",` +
	`"publishAt":"2026-01-31T11:59:59.123456Z","visibility":"followers","content":"<b>\"hi\"</b>\n","tags":["a","标签"],` +
	`"scope":"news","meta":{"big": 12345678901234567890, "list":[1.0]},"embedding":[0.1,-2,3e-09]}`

func post(fields string) []byte { return []byte(`{"actorId":"a","verb":"post",` + fields + `}`) }

func TestAnEventComesBackAsItWasGiven(t *testing.T) {
	e, err := codecs.ParseEvent([]byte(fullEvent), received)
	require.NoError(t, err)
	require.Equal(t, fullEvent, string(e.AppendJSON(nil))) //nolint:testifylint // The spelling of meta must be kept too.
}

func TestSpellingsThatMeanTheSame(t *testing.T) {
	want, err := codecs.ParseEvent([]byte(`{"actorId":"12345678901234567890123","verb":"post","visibility":"private","publishAt":"2026-01-31T11:00:00.5Z"}`), received)
	require.NoError(t, err)
	for _, at := range []string{
		`"2026-01-31T12:00:00.5+01:00"`, `"2026-01-31t11:00:00.5000009z"`, `"2026-01-31 11:00:00.5Z"`, `1769857200.5`, `1769857200500`, `"1769857200500"`,
	} {
		got, err := codecs.ParseEvent([]byte(`{"actorId":12345678901234567890123,"verb":"POST","visibility":"Private","tags":null,"scope":"","publishAt":`+at+`}`), received)
		require.NoError(t, err, at)
		require.Equal(t, want, got, at)
	}
}

func TestInvalidEventsNameFieldAndCause(t *testing.T) {
	long := func(n int) string { return strings.Repeat("x", n) }
	for text, want := range map[string]string{
		`{"verb":"post"}`:                                  "actorId: is required",
		`{"actorId":"a"}`:                                  "verb: is required",
		`{"actorId":"a","verb":"like"}`:                    "objectId: is required",
		`{"actorId":"a","verb":"poke"}`:                    `verb: "poke" is not a verb`,
		`{"actorId":"a","verb":"erase","objectId":"b"}`:    "objectId: must be absent or the actor's own id",
		`{"actorId":1.5,"verb":"post"}`:                    "actorId: must be a string or an integer",
		`{"actorId":"a\u0000b","verb":"post"}`:             "actorId: holds a control character",
		`{"actorId":"` + long(513) + `","verb":"post"}`:    "actorId: has 513 bytes, over the limit of 512",
		`{"actorId":"a","verb":"post"} x`:                  "more text follows the event",
		`[]`:                                               "an event must be a JSON object",
		string(post(`"activityId":""`)):                    "activityId: is empty",
		string(post(`"visiblity":"private"`)):              "visiblity: is not a field of an event",
		string(post(`"Visibility":"private"`)):             "Visibility: is not a field of an event",
		string(post(`"visibility":""`)):                    `visibility: "" is not public, unlisted, followers or private`,
		string(post(`"content":"\ud800"`)):                 "content: not valid JSON",
		string(post("\"content\":\"\xff\"")):               "content: not valid JSON",
		string(post(`"content":5`)):                        "content: must be a string",
		string(post(`"tags":"a"`)):                         "tags: must be an array of strings",
		string(post(`"tags":["a",null]`)):                  "tags: must be an array of strings",
		string(post(`"meta":[]`)):                          "meta: must be a JSON object",
		string(post(`"embedding":[1e999]`)):                "embedding: holds a number that is too large",
		string(post(`"publishAt":"31/01/2026"`)):           "publishAt: \"31/01/2026\" is neither RFC 3339",
		string(post(`"publishAt":"NaN"`)):                  "publishAt: \"NaN\" is neither RFC 3339",
		string(post(`"publishAt":1769857200500000`)):       "too large for a Unix time",
		string(post(`"publishAt":"0001-01-01T00:00:00Z"`)): "publishAt: is before the year 1700",

		string(post(`"publishAt":"2026-01-31T12:05:00.000001Z"`)):                                "more than 5m0s after the time of receipt",
		string(post(`"visibility":"private","visibility":"public"`)):                             "visibility: is given twice",
		`{"actorId":"a","verb":"share","objectId":"p","visibility":"private"}`:                   "visibility: private is valid only on post and edit",
		string(post(`"content":"` + long(codecs.MaxContentBytes+1) + `"`)):                       "content: has 131073 bytes, over the limit",
		string(post(`"tags":[` + strings.Repeat(`"a",`, 100) + `"a"]`)):                          "tags: has 101 tags, over the limit of 100",
		string(post(`"meta":` + strings.Repeat(`{"a":`, 33) + `1` + strings.Repeat(`}`, 33))):    "meta: is nested deeper than the limit of 32",
		string(post(`"meta":{"a":` + strings.Repeat(`[`, 1e5) + strings.Repeat(`]`, 1e5) + `}`)): "exceeded max depth",
	} {
		_, err := codecs.ParseEvent([]byte(text), received)
		require.ErrorContains(t, err, want, "%.100s", text)
	}
}

func TestABatchIsAnObjectAnArrayOrLines(t *testing.T) {
	one := `{"actorId":"a","verb":"post"}`
	for body, want := range map[string]int{
		one: 1, "\ufeff" + one: 1, "[]": 0, " [ " + one + " ,\n" + one + "]\n": 2, one + "\r\n\r\n" + one + "\n": 2,
	} {
		got := 0
		require.NoError(t, codecs.ParseBatch([]byte(body), received, func(index int, _ codecs.Event, text []byte) {
			require.Equal(t, []any{got, one}, []any{index, string(text)})
			got++
		}))
		require.Equal(t, want, got, body)
	}
	refusal := func(body string) error {
		return codecs.ParseBatch([]byte(body), received, func(int, codecs.Event, []byte) {})
	}
	require.Equal(t, codecs.Invalids{{1, "actorId", "is required"}, {1, "verb", "is required"}, {3, "", "an event must be a JSON object"}},
		refusal("["+one+",{},"+one+",7]"))
	require.ErrorContains(t, refusal(""), "no event")
	require.ErrorContains(t, refusal("["+one), "not valid JSON")
	require.ErrorContains(t, refusal("["+one+"] []"), "more text follows")
	require.NoError(t, refusal(strings.Repeat(one, codecs.MaxBatchEvents)))
	require.ErrorIs(t, refusal(strings.Repeat(one, codecs.MaxBatchEvents+1)), codecs.ErrTooManyEvents)
}

func TestRepeatsIgnoreTheTimeOfReceipt(t *testing.T) {
	accept := func(fields string, at codecs.Time) codecs.Event {
		e, err := codecs.ParseEvent(post(`"activityId":"e1"`+fields), at)
		require.NoError(t, err)
		e.Accept(at, int64(at), nil)
		return e
	}
	first := accept("", received)
	require.True(t, first.Repeats(accept(`,"visibility":"public","objectId":"e1"`, received+5)))
	require.False(t, first.Repeats(accept(`,"content":"x"`, received)))
	require.False(t, first.Repeats(accept(`,"publishAt":5`, received)))
}

func FuzzParseBatch(f *testing.F) {
	for _, seed := range []string{fullEvent, "[" + fullEvent + "]", fullEvent + "\n{}", `{"actorId":7,"verb":"x-é","publishAt":-1.5}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_ = codecs.ParseBatch(body, received, func(index int, e codecs.Event, _ []byte) {
			text := e.AppendJSON(nil)
			require.True(t, json.Valid(text), "%s", text)
			again, err := codecs.ParseEvent(text, received+codecs.Time(index))
			require.NoError(t, err)
			require.True(t, e.Repeats(again), "%s", text)

			data, err := codecs.EventCodec.Append(nil, e)
			require.NoError(t, err)
			stored, err := codecs.EventCodec.Parse(data)
			require.NoError(t, err)
			require.Equal(t, fmt.Sprint(e), fmt.Sprint(stored))
		})
	})
}
