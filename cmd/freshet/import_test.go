package main_test

import (
	"net/http"
	"os"
	"path/filepath"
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
