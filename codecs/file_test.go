package codecs_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/freshetfeed/freshet/codecs"
)

func read(text string, verb codecs.Verb) (events []codecs.Event, problems []string) {
	for e, err := range codecs.ReadFile(strings.NewReader(text), verb) {
		if err != nil {
			problems = append(problems, err.Error())
		} else {
			events = append(events, e)
		}
	}
	return events, problems
}

func zipped(t *testing.T, text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, err := w.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return buffer.String()
}

func TestEdgeListsAsPeopleSaveThem(t *testing.T) {
	const clean = "1\t2\n1\t3\nZoë\t1\n"
	want, problems := read(clean, codecs.Follow)
	require.Empty(t, problems)
	require.Len(t, want, 3)
	require.Equal(t, []any{"Zoë", "1", codecs.Undated}, []any{want[2].ActorID, want[2].ObjectID, want[2].PublishAt})
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, text := range []string{
		zipped(t, clean), utf16, "\ufeff" + clean, "# a comment\n\n" + clean + "\n\n",
		"1,2\r\n1,3\r\nZoë,1", "1;2\r1;3\rZoë;1\r", "1 2\n  1   3\nZoë 1 \n", "1|2\n1|3\nZoë|1\n", "1, 2\n1, 3\nZoë, 1\n",
		"\"1\",\"2\"\n\"1\",3\n,\nZoë,1,,\n", "Follower ID,Followee ID\n1,2\n1,3\nZoë,1\n", "target,source\n2,1\n3,1\n1,Zoë\n",
		"Follows of March,\nExported today,by hand\n,\nfollower,followee\n1,2\n1,3\nZoë,1\n", "user_id\tfollower_id\n2\t1\n3\t1\n1\tZoë\n",
	} {
		got, problems := read(text, codecs.Follow)
		require.Empty(t, problems, "%q", text)
		require.Equal(t, want, got, "%q", text)
	}
}

func TestWhatCannotBeReadIsNamed(t *testing.T) {
	for _, c := range []struct {
		text string
		verb codecs.Verb
		good int
		want string
	}{
		{"1,2\n3\n4,5\n", codecs.Follow, 2, "line 2: expected 2 columns, found 1"},
		{"1,2\n3,4,5\n", codecs.Follow, 1, "line 2: expected 2 columns, found 3"},
		{"1,2\n,3\n", codecs.Follow, 1, "line 2: actorId: is required"},
		{"1,2\nZo\xeb,3\n", codecs.Follow, 1, "line 2: actorId: is not valid UTF-8"},
		{"1,2\n1.23457E+17,3\n", codecs.Follow, 1, `line 2: "1.23457E+17" looks like an id that a spreadsheet`},
		{"1,2\n4,3.0\n", codecs.Follow, 1, `line 2: "3.0" looks like an id that a spreadsheet`},
		{"[\n{}\n]\n", "", 0, "line 1 begins a JSON array"},
		{"wer,wem\n1,2\n3,4\n", codecs.Follow, 0, `line 1: "wer" and "wem" may be a header or two ids`},
		{"1,2\n", codecs.Share, 0, "an edge list has no times"},
		{"1,2\n", "", 0, "an edge list needs --verb"},
		{`{"actorId":"a", "verb":"post"}` + "\n", codecs.Follow, 0, "line 1 is JSON"},
		{`{"actorId":"a","verb":"post"}` + "\n\n{}\n", "", 1, "line 3: actorId: is required; verb: is required"},
	} {
		events, problems := read(c.text, c.verb)
		require.Len(t, events, c.good, "%q", c.text)
		require.Len(t, problems, 1, "%q", c.text)
		require.Contains(t, problems[0], c.want)
	}
}

func TestATruncatedFileInventsNoEdge(t *testing.T) {
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&text, "%d\t%d\n", i, 1_000_000+i)
	}
	whole := zipped(t, text.String())
	for cut := len(whole) / 2; cut < len(whole)/2+10; cut++ {
		events, problems := read(whole[:cut], codecs.Follow)
		require.Len(t, problems, 1)
		require.Contains(t, problems[0], "unexpected EOF")
		require.Len(t, events[len(events)-1].ObjectID, len("1000000"))
	}
}

func TestJSONLinesKeepOrDeriveTheirIDs(t *testing.T) {
	text, err := os.ReadFile("../testdata/import/events.jsonl")
	require.NoError(t, err)
	events, problems := read(string(text), "")
	require.Empty(t, problems)
	require.Equal(t, "e1", events[0].ActivityID)
	require.NotEqual(t, events[1].ActivityID, events[2].ActivityID)
	respelt, _ := read(strings.NewReplacer(`","`, `", "`, "\n", "\r\n", "post", "POST").Replace(string(text)), "")
	require.Equal(t, events, respelt)
}

func FuzzReadFile(f *testing.F) {
	for _, seed := range []string{"1\t2\n3\t4\n", "title\nfollower;followee\r\"a\";b\r", fullEvent, "\xff\xfe1\x00,\x002\x00"} {
		f.Add(seed, true)
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, edges bool) {
		events, _ := read(text, map[bool]codecs.Verb{true: codecs.Follow}[edges])
		for _, e := range events {
			sent, err := codecs.ParseEvent(e.AppendJSON(nil), 1<<62)
			require.NoError(t, err, "the server must accept what the reader yields")
			require.NotEmpty(t, sent.ActivityID)
		}
	})
}
