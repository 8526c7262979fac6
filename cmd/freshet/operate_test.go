package main_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnOperatorsCommands(t *testing.T) {
	t.Parallel()
	in := install(t)
	in.serve()
	expect := func(succeeds bool, stdin, text string, args ...string) string {
		t.Helper()
		out, ok := in.run(strings.NewReader(stdin), args...)
		require.Equal(t, succeeds, ok, "%v: %s", args, out)
		require.Contains(t, out, text, args)
		return out
	}
	expect(true, `{"activityId":"f","actorId":"r","verb":"follow","objectId":"a"}
		{"activityId":"p","actorId":"a","verb":"post"}
		{"activityId":"d","actorId":"r","verb":"delete","objectId":"p","content":"\u001b[2J"}`, "", "import", "-")
	expect(true, "", "fanout ", "status")
	require.True(t, json.Valid([]byte(expect(true, "", `"state": "running"`, "status", "--json"))))
	expect(true, "", "indexed", "trace", "p")
	expect(true, "", "The post is in the reader's timeline", "explain", "r", "p")
	expect(true, "", "1 entries of the index", "verify", "--all")
	expect(true, "", "wrote 1 documents", "replay", "--from", "1h", "--into", "search")
	expect(true, "", `"documents": 0`, "replay", "--day", "2001-02-03", "--json")
	expect(false, "", "neither a time", "replay", "--from", "03/04/2026")
	expect(true, "", "500", "set", "push-limit=500")

	expect(true, "", "it is not the author", "dlq", "list", "--processor", "posts", "--from", "1h")
	require.NotContains(t, expect(true, "", "ActivityID:d", "dlq", "show", "0"), "\x1b")
	expect(false, "", "or give --all", "dlq", "drop")
	expect(false, "", "nothing was done", "dlq", "drop", "--all")
	expect(true, "", "replayed 1", "dlq", "replay", "--cause", "author")
	expect(true, "y\n", "dropped 1", "dlq", "drop", "--all")

	expect(false, "n\n", "nothing was done", "rebuild", "--all")
	expect(false, "", "posts feeds", "rebuild", "posts", "--yes")
	expect(true, "", "generation 1 is live", "rebuild", "totals", "--yes")
	expect(true, "", "generation 2 is live", "rebuild", "--all", "--yes")
	in.Expect(200, "POST", "/admin/rebuild", "")
	in.kill()
	in.serve()
	expect(true, "", "is live", "rebuild", "--all", "--yes")
	require.Len(t, in.Timeline("r", 20), 1)
	expect(true, "", "500", "set")
}
