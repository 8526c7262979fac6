package files_test

import (
	"encoding/csv"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/codecs/files"
)

func options(t *testing.T, pairs ...string) files.Options {
	columns, err := files.ParseColumns(pairs)
	require.NoError(t, err)
	return files.Options{Columns: columns}
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	want, _ := read(`{"actorId":"Zoë","verb":"post","content":"A 12\" trout","tags":["a","b"],"visibility":"private"}
{"actorId":"7","verb":"like","objectId":"p1"}`, "")
	require.Len(t, want, 2)
	const clean = "actorId,verb,objectId,visibility,content,tags\nZoë,post,,private,\"A 12\"\" trout\",a|b\n7,like,p1,,,\n"
	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	header, _, _ := strings.Cut(clean, "\n")
	for _, text := range []string{
		clean, utf16, "\ufeff" + clean, zipped(t, clean), swap(",", ";"), swap(",", "\t"), swap(",", "|", "|", ","), swap(",", ", "),
		swap("\n", "\r"), swap("\n", ",,\r\n\r\n,,,\r\n# a comment\r\n"), "sep=,\nPosts, by hand\n\n" + clean, clean + "\ufeff" + header,
		swap("actorId", "Actor ID", "objectId", "object_id", "content", "TEXT", "post", " Post ", "private", "PRIVATE"),
		swap(`"A 12"" trout"`, `A 12" trout`), swap("p1,,,", "p1"), swap("p1,,,", `p1,NULL,\N,`),
		swap("a|b", "#a #b"), swap("a|b", `"[""a"", ""b""]"`), swap("a|b", `"{a,b}"`),
	} {
		got, problems := read(text, "")
		require.Empty(t, problems, "%q", text)
		require.Equal(t, want, got, "%q", text)
	}
	got, problems := readWith(swap("actorId", "Wer?", "visibility", "privacy", "tags", "tags,notes", "a|b", "a|b,x"), options(t, "wer=actor_id", "visibility=Privacy", "notes=-"))
	require.Empty(t, problems)
	require.Equal(t, want, got)
}

func TestCellsKeepTheirText(t *testing.T) {
	got, problems := readWith("content,actor,verb,lang\n#1 fan ,a,post,en\n\"two\r\n\r\n# lines\",007,post,\n", options(t, "lang=meta.language"))
	require.Empty(t, problems)
	require.Equal(t, []string{"#1 fan ", `{"language":"en"}`, "two\n\n# lines", "007"}, []string{got[0].Content, got[0].Meta, got[1].Content, got[1].ActorID})
}

func TestATableOfOneVerb(t *testing.T) {
	edges, _ := read("a,b\n", codecs.Follow)
	got, problems := read("followee_id,follower_id,created_at\nb,a,\nb,c,2026-01-31\n", codecs.Follow)
	require.Empty(t, problems)
	require.Equal(t, edges[0], got[0])
	require.Equal(t, time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC), got[1].PublishAt.Time())
}

func TestWhatIsWrongWithATableIsNamed(t *testing.T) {
	const header, good = "actor,verb,content,visibility\n", "a,post,hi,public\n"
	for _, c := range []struct {
		text string
		good int
		want string
	}{
		{"actor,verb,visibilty\na,post,private\n", 0, `line 1: no field is known for the column "visibilty"`},
		{"actor,verb,\na,post,private\n", 0, "line 2: expected 2 columns, found 3"},
		{"actor,,verb\na,private,post\n", 0, `line 2: "column 2" has no name`},
		{"actor,verb,visibility,Visibility\na,post,private,\n", 0, "both hold visibility"},
		{"who,what\na,post\n", 0, "--map"},
		{header + "a,post,secret\n" + good, 1, "line 2: expected 4 columns, found 3"},
		{header + "a,post,one, two,private\n" + good, 1, "line 2: expected 4 columns, found 5"},
		{header + "a,post,\"two\nlines\",\n\na,post,hi,friends\n" + good, 2, `line 5: visibility: "friends" is not`},
		{header + "a,post,\"open,private\n" + good + "a,post,\"hi\",\n" + good, 1, "line 2: a quoted cell is not closed, or holds a quote that is not doubled; the row runs to line 4"},
		{header + "a,post,caf\xe9,\n" + good, 1, "line 2: is not valid UTF-8"},
		{header + "1.2E+17,post,hi,\n", 0, "line 2: actorId: \"1.2E+17\" looks like"},
		{"actor,verb,content,tags\na,post,Fog, again,\na,post,Fog,,,\n", 1, "line 2: expected 4 columns, found 5"},
		{"actor\tverb\tcontent\tvisibility\na\tpost\t\"Never\tprivate\nb\tpost\t12\"\tpublic\n", 0, "joins the rows up to line 3"},
		{"actor,verb,meta\na,post,\"{},\"\"scope\"\":1\"\n", 0, "line 2: meta: is not valid JSON"},
	} {
		events, problems := read(c.text, "")
		require.Len(t, events, c.good, "%q", c.text)
		require.Len(t, problems, 1, "%q", c.text)
		require.Contains(t, problems[0], c.want)
	}
	for _, pairs := range [][]string{{"a=b"}, {"visibility=private"}, {"verb"}, {"a=verb", "A=scope"}} {
		_, err := files.ParseColumns(pairs)
		require.Error(t, err, pairs)
	}
}

func TestNoColumnIsGuessedIntoAPublicPost(t *testing.T) {
	got, problems := readWith("actor,verb,text\na,post,hi\n", options(t, "privacy=visibility"))
	require.Empty(t, got)
	require.Contains(t, problems[0], "which the header does not have")
	got, problems = read("from,to,text\na,b,hi\n", codecs.Post)
	require.Empty(t, got)
	require.Contains(t, problems[0], `no field is known for the column "to"`)
}

func TestOddFilesGiveTheCleanOnesEventsOrNone(t *testing.T) {
	for _, c := range []struct {
		verb       codecs.Verb
		clean, odd string
	}{
		{"", "actor,verb,object\na,like,p\nz,like,p\n", "a,like,p\nactor,verb,object\nz,like,p\n"},
		{"", "actor,verb,date\na,post,2026-01-31\n", `{"actorId":"a","verb":"post","publishAt":"20260131"}`},
		{"", "actor,verb,text\na,post,hi\n", `{"author":"a","verb":"post","text":"hi"}`},
		{codecs.Follow, "follower,followee,date\n2,1,2026-01-31 12:00\n", "user_id,follower_id,created_at\n1,2,2026-01-31 12:00:00\n"},
		{codecs.Follow, "a,b\nc,d\n", "follower,followee\na,b\n\ufefffollower,followee\nc,d\n"},
		{codecs.Like, "heron,p1\n", "post_id,author_id\np1,heron\n"},
		{codecs.Follow, "", "1,2,2026-01-31 12:00:00\n"},
		{codecs.Follow, "", "1\t\\N\n"},
	} {
		want, _ := read(c.clean, c.verb)
		got, problems := read(c.odd, c.verb)
		require.Equal(t, want, got, "%q", c.odd)
		require.Equal(t, c.clean == "", len(problems) > 0, "%q: %v", c.odd, problems)
	}
}

func TestDates(t *testing.T) {
	date := func(cell string, o files.Options) string {
		events, problems := readWith("actor\tverb\tdate\na\tpost\t"+cell, o)
		if len(problems) > 0 {
			return problems[0]
		}
		return events[0].PublishAt.Time().Format("2006-01-02 15:04:05.999999")
	}
	for want, cells := range map[string][]string{
		"2026-01-31 14:05:00": {
			"2026-01-31T14:05:00Z", "2026-01-31 14:05", "2026-01-31t15:05:00+0100", "2026-01-31 09:05:00-05", "2026/1/31 14:05:00 UTC", "1769868300",
			"1769868300000", "31/01/2026 14:05", "1/31/2026 2:05 pm", "31.01.2026, 14:05", "31-Jan-2026 14:05", "January 31st, 2026 at 2:05\u202fPM",
			"Sat, 31 Jan 2026 14:05:00 GMT", "2026-01-31 19:35:00 +05:30", "2026-01-31 14:05:00 +0000 UTC",
		},
		"2026-01-31 14:05:00.25": {"2026-01-31 14:05:00.250", "2026-01-31 14:05:00,25"},
		"2026-04-03 00:00:00":    {"2026-04-03", "20260403", "03.04.2026", "3 April 2026", "Apr 3, 2026", "2026-04-03 12:00 AM"},
		"2026-03-03 00:00:00":    {"3/3/2026"},
	} {
		for _, cell := range cells {
			require.Equal(t, want, date(cell, files.Options{}), cell)
		}
	}
	require.Contains(t, date("03/04/2026", files.Options{}), "give --date-order")
	for _, cell := range []string{"46053", "2026", "31/01/26", "30/02/2026", "2026-01-31 14:05 EST", "1.77E+12", "soon"} {
		require.Contains(t, date(cell, files.Options{}), "is not a known way to write a time", cell)
	}
	dayFirst := files.Options{DateOrder: files.DayFirst, Zone: time.FixedZone("", 3600)}
	require.Equal(t, "2026-04-03 11:00:00", date("03/04/2026 12:00", dayFirst))
	require.Equal(t, "2026-04-03 12:00:00", date("03/04/2026 12:00 UTC", dayFirst))
	require.Contains(t, date("01/31/2026", dayFirst), "is not a known way")
	require.Equal(t, "2026-03-04 00:00:00", date("03/04/2026", files.Options{DateOrder: files.MonthFirst}))
}

func TestRejectsStayTextAndOverwriteNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("freshet-rejects.csv", []byte("mine"), 0o600))
	named, free := files.Rejects{Path: "freshet-rejects.csv"}, files.Rejects{}
	for _, text := range []string{"=1+1,post", "a;@b\t-c", "1,2", "plain,\"row\""} {
		row := files.BadRow{Line: 7, Text: text, Cause: errors.New("why")}
		named.Add("+in.csv", row)
		free.Add("+in.csv", row)
	}
	require.ErrorIs(t, named.Close(), os.ErrExist)
	require.NoError(t, free.Close())
	mine, err := os.ReadFile("freshet-rejects.csv")
	require.NoError(t, err)
	require.Equal(t, "mine", string(mine))

	kept, err := os.ReadFile("freshet-rejects-2.csv")
	require.NoError(t, err)
	rows, err := csv.NewReader(strings.NewReader(string(kept))).ReadAll()
	require.NoError(t, err)
	require.Equal(t, []string{"'+in.csv", "7", "why", "'=1+1,post"}, rows[1])
	require.Equal(t, []string{"a;'@b\t'-c", "'1,2", "plain,\"row\""}, []string{rows[2][3], rows[3][3], rows[4][3]})
}

// FuzzTable also writes its input as a cell, which must come back whole and stay private.
func FuzzTable(f *testing.F) {
	f.Add("a,post,,31/01/2026 2:05 pm,private,\"x,\ny\",#a #b,{},[1]\n")
	f.Add("1,like,2,1769868300")
	f.Fuzz(func(t *testing.T, text string) {
		events, _ := read("actor,verb,object,date,visibility,content,tags,meta,embedding\n"+text, "")
		requireAcceptable(t, events)

		var table strings.Builder
		require.NoError(t, csv.NewWriter(&table).WriteAll([][]string{{"actor", "verb", "content", "visibility"}, {"a", "post", "<" + text + ">", "private"}}))
		events, problems := read(table.String(), "")
		require.Equal(t, 1, len(events)+len(problems))
		for _, e := range events {
			require.Equal(t, codecs.Private, e.Visibility)
			if !strings.Contains(text, "\r") {
				require.Equal(t, "<"+text+">", e.Content)
			}
		}
	})
}

func TestAFileMayGiveTheObjectType(t *testing.T) {
	for _, text := range []string{"actor,verb,Object Type,object\na,delete,Comment,42\n", `{"actor":"a","verb":"delete","object_type":"comment","object":42}`} {
		got, problems := read(text, "")
		require.Empty(t, problems)
		require.Equal(t, codecs.CommentObject, got[0].ObjectType)
	}
}
