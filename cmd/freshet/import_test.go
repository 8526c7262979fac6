package main_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestImportOfTablesAndActivities(t *testing.T) {
	t.Parallel()
	in, table, outbox := install(t), absolute(t, "../../testdata/import/events.csv"), absolute(t, "../../testdata/import/outbox.json")
	const typed = "Who;Verb;Text;Date\nvole;post;Hello;03/04/2026 12:00\n=vole;shout;Oops;\n"
	expect := func(ok bool, want string, args ...string) {
		t.Helper()
		output, succeeded := in.run(strings.NewReader(typed), append([]string{"import"}, args...)...)
		require.Contains(t, output, want)
		require.Equal(t, ok, succeeded, output)
	}
	rejects := filepath.Join(in.home, "freshet-rejects.csv")
	expect(true, "would import 8 events", "--dry-run", table, outbox)
	expect(false, "line 2: publishAt: \"03/04/2026 12:00\" may have the day or the month first", "--dry-run", "--map", "who=actorId")
	require.NoFileExists(t, rejects)

	in.serve()
	expect(true, "would import 5 events", "--dry-run", table)
	require.Empty(t, in.Timeline("otter", 20))
	var logs []string
	for range 2 {
		expect(true, "skipped 1: a feed has no use for \"Add\"", table, outbox)
		expect(false, "1 rows were not imported, and are listed in freshet-rejects", "--map", "who=actorId", "--date-order", "dmy", "--time-zone", "Europe/Paris")
		logs = append(logs, in.Expect(http.StatusOK, http.MethodGet, "/admin/export", "").Body)
	}
	require.ElementsMatch(t, strings.Split(logs[0], "\n"), strings.Split(logs[1], "\n"))
	require.Contains(t, logs[0], `"publishAt":"2026-04-03T10:00:00Z"`)
	require.Len(t, in.Timeline("otter", 20), 2)
	require.Len(t, in.Page("/feed/profile?actorId=https://river.example/users/heron").Entries, 1)

	expect(false, "is already there", "--rejects", rejects, table)
	kept, err := os.ReadFile(rejects)
	require.NoError(t, err)
	require.Contains(t, string(kept), "'=vole;shout;Oops;")
	in.stop()
}

func TestImportsAdviceWorksAsPrinted(t *testing.T) {
	t.Parallel()
	in := install(t)
	in.serve()
	advice := regexp.MustCompile(`, add (.+)`)
	for _, c := range []struct{ text, flags, want string }{
		{"Account address,Hide notifications\nb@h.example,true\n", "--verb mute", `"actorId":"ID","verb":"mute","objectId":"b@h.example"`},
		{"\"Book, (id)\",user id,stars\nb1,otter,5\n", "--verb like", `"actorId":"otter","verb":"like","objectId":"b1"`},
		{"% weights\n5 6 1 1700000000\n", "--verb follow", `"actorId":"5","verb":"follow","objectId":"6","publishAt":"2023-11-14T22:13:20Z"`},
		{"actor\tverb\ttext\nvole\tpost\tone\\ntwo\n", "", `"content":"one\ntwo"`},
	} {
		args := strings.Fields("import " + c.flags)
		output, succeeded := in.run(strings.NewReader(c.text), args...)
		require.False(t, succeeded, output)
		require.Regexp(t, advice, output)
		output, succeeded = in.run(strings.NewReader(c.text), append(args, strings.Fields(advice.FindStringSubmatch(output)[1])...)...)
		require.True(t, succeeded, output)
		require.Contains(t, in.Expect(http.StatusOK, http.MethodGet, "/admin/export", "").Body, c.want)
	}

	output, _ := in.run(strings.NewReader("1,2\n3\n"), "import", "--dry-run", "--verb", "follow")
	require.Contains(t, output, "--rejects FILE lists them all")
	in.run(strings.NewReader("1,2\n3\n"), "import", "--dry-run", "--verb", "follow", "--rejects", "FILE")
	require.FileExists(t, filepath.Join(in.home, "FILE"))
	in.stop()
}

func TestImportOfWhatServersDoToPosts(t *testing.T) {
	t.Parallel()
	in := install(t)
	in.serve()
	// The documents are written with ' for ".
	load := func(documents ...string) string {
		t.Helper()
		output, succeeded := in.run(strings.NewReader(strings.ReplaceAll(strings.Join(documents, "\n"), "'", `"`)), "import")
		require.True(t, succeeded, output)
		return output
	}
	profile := func(actor string) string {
		return in.Expect(http.StatusOK, http.MethodGet, "/feed/profile?actorId="+actor+"&userId="+actor, "").Body
	}

	output := load(`{'type':'Note','id':'spam','attributedTo':'eel','to':'Public','content':'Buy worms'}`,
		`{'type':'Delete','actor':'warden','audience':'pond','summary':'advertising','object':'spam'}`)
	require.Contains(t, output, "line 2: a moderator's removal is not applied")
	require.Contains(t, output, "the server refused 1 events")
	require.Contains(t, output, "it is not the author")
	require.Contains(t, profile("eel"), "Buy worms")
	require.NotContains(t, load(regexp.MustCompile(`\{.+\}`).FindString(output)), "refused")
	require.NotContains(t, profile("eel"), "Buy worms")

	const poll = `'type':'Question','id':'poll','attributedTo':'pike','to':'Public','published':'2026-03-01T10:00:00Z','oneOf':[{'name':'dawn'}]`
	load(`{`+poll+`,'content':'When?'}`, `{'type':'Update','actor':'pike','object':{`+poll+`,'content':'When?'}}`,
		`{'type':'Update','actor':'pike','object':{`+poll+`,'content':'When today?','updated':'2026-03-01T11:00:00Z'}}`)
	require.Contains(t, profile("pike"), `"content":"When today?"`)
	require.Contains(t, profile("pike"), `"options":["dawn"]`)

	// The first stands for what an import stored before there was a visibility unlisted.
	const note = `{'type':'Note','id':'quiet','attributedTo':'vole','content':'Hush','published':'2026-03-01T10:00:00Z',`
	load(note + `'to':'Public'}`)
	require.Contains(t, profile("vole"), `"visibility":"public"`)
	load(note + `'to':'vole/followers','cc':'Public'}`)
	require.Contains(t, profile("vole"), `"visibility":"unlisted"`)
	in.stop()
}
