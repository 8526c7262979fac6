package files_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/codecs/files"
)

const post = `{"actorId":"a","verb":"post"}`

func read(text string, verb codecs.Verb) ([]codecs.Event, []string) {
	return readWith(text, files.Options{Verb: verb})
}

func readWith(text string, o files.Options) (events []codecs.Event, problems []string) {
	for e, err := range files.Read(strings.NewReader(text), o) {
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
		"sep=,\n1,2\n1,3\nZoë,1", "```tsv\n" + clean + "```\n", "%% a comment\n% 3\n" + clean,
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
		{"1,2\n3,4\n5,NA\n", codecs.Follow, 2, "line 3: an id is missing"},
		{"actor,verb\n1,post\n2,post\nNaN,post\n", "", 2, "line 4: actorId: is required"},
		{"1,2\n#N/A,3\n", codecs.Follow, 1, `line 2: "#N/A" is a spreadsheet's error`},
		{"PK\x03\x04\x14\x00", "", 0, "save a workbook as CSV"},
		{"# a comment\n[\n" + post + ",\n\n  {\n}," + post + "]", "", 2, "line 5, item 2: actorId: is required"},
		{"[" + post + ",\n" + post + ",\n]", "", 2, "line 2: not valid JSON"},
		{"[" + post + ",\n" + post[:20], "", 1, "line 2: not valid JSON: unexpected EOF"},
		{post[:20] + "\n" + post + "\n" + post, "", 2, "line 1: "},
		{post + ",\n" + post, "", 1, "line 1: more text follows"},
		{"A title\n" + post, "", 1, "line 1: not valid JSON"},
		{`[{"actorId":"a","verb":"post","visibilty":"private"}]`, "", 0, `"visibilty": is not a field`},
		{`[{"actorId":"a","verb":"post","visibility":"private","Visibility":"public"}]`, "", 0, "visibility: is given twice"},
		{`{"type":"post","user":"a"}`, "", 0, `"type": is not a field`},
		{`{"events":["` + strings.Repeat("x", 2*codecs.MaxBatchBytes) + `"]}`, "", 0, "longer than the limit"},
		{"wer,wem\n1,2\n3,4\n", codecs.Follow, 0, `line 1: "wer,wem" looks like a header`},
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

func sample(t testing.TB, name string) string {
	text, err := os.ReadFile("../../testdata/import/" + name)
	require.NoError(t, err)
	return string(text)
}

func TestDerivedIDsAreThoseAlreadyStored(t *testing.T) {
	events, _ := read(sample(t, "events.jsonl"), "")
	edges, _ := read(sample(t, "follows.csv"), codecs.Follow)
	require.Equal(t, []string{"e1", "5I65bwNuubZdiSS6gkbX", "M8qYtxxsdKhNOrfpMoJn"}, []string{events[0].ActivityID, events[1].ActivityID, edges[0].ActivityID})
}

func TestJSONAsPeopleSaveIt(t *testing.T) {
	clean, array := sample(t, "events.jsonl"), sample(t, "events.json")
	want, problems := read(clean, "")
	require.Empty(t, problems)
	require.Len(t, want, 3)
	for _, text := range []string{
		strings.NewReplacer(`","`, `", "`, "\n", "\r\n", "post", "POST").Replace(clean),
		strings.NewReplacer("actorId", "actor_id", "2026-01-31T", "31 Jan 2026 ", `:00Z"`, `"`).Replace(clean),
		array, zipped(t, array), "\ufeff" + array, strings.ReplaceAll(array, "\n", ""), `{"items":` + array + "}",
		strings.NewReplacer("[\n  {", "{", "},", "}", "}\n]", "}").Replace(array), // as jq prints JSON Lines
	} {
		got, problems := read(text, "")
		require.Empty(t, problems, text)
		require.Equal(t, want, got, text)
	}
	got, problems := readWith(strings.NewReplacer("actorId", "user", `"verb"`, `"n":1,"type"`).Replace(array), options(t, "user=actorId", "type=verb", "n=-"))
	require.Empty(t, problems)
	require.Equal(t, want, got)
}

// endless repeats a text for ever, and counts what is taken.
type endless struct {
	text  string
	taken int
}

func (r *endless) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.taken%len(r.text):])
	r.taken += n
	return n, nil
}

func TestEveryFormatStreams(t *testing.T) {
	const like = `{"type":"Like","actor":"a","object":"p"}`
	for start, row := range map[string]string{
		"": post + "\n", "\n": like + "\n", "[": post + ",", `{"orderedItems":[`: like + ",",
		`{"first":{"items":[`: like + ",\n", "actor,verb\n": "a,post\n",
	} {
		rest, count := &endless{text: strings.Repeat(" ", 200) + row}, 0
		for _, err := range files.Read(io.MultiReader(strings.NewReader(start), io.LimitReader(rest, 8<<20)), files.Options{}) {
			require.NoError(t, err, start)
			if count++; count == 6000 {
				break
			}
		}
		require.Equal(t, 6000, count, start)
		require.Less(t, rest.taken, 3<<20, start)
	}
}

func FuzzRead(f *testing.F) {
	flags := []string{
		"", "--verb follow", "--verb block --actor me", "--backslashes escapes", "--verb post --actor me --map column1=content",
		"--verb like --map column1=actorId --map column2=objectId --map column3=publishAt",
	}
	for _, seed := range []string{"1\t2\n3\t4\n", "title\nfollower;followee\r\"a\";b\r", "\xff\xfe1\x00,\x002\x00", "% c\n1::2::1700000000\n",
		"actor\tverb\ttext\na\tpost\t1\\n\\\n2\n", "Account address\na@b\n", sample(f, "events.jsonl"), sample(f, "events.json"), sample(f, "events.csv"),
		`{"type":"Note","attributedTo":"a","cc":"Public","published":"2026-01-31T12:00:00Z"}`} {
		for i := range flags {
			f.Add(seed, uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		events, _ := readWith(text, flagged(t, flags[int(choice)%len(flags)]))
		requireAcceptable(t, events)
	})
}

func requireAcceptable(t *testing.T, events []codecs.Event) {
	for _, e := range events {
		sent, err := codecs.ParseEvent(e.AppendJSON(nil), 1<<62)
		require.NoError(t, err, "the server must accept what the reader yields")
		require.NotEmpty(t, sent.ActivityID)
	}
}
