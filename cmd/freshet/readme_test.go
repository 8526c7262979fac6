package main_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheReadmesCommands(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../../README.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(readme), -1)
	require.Len(t, blocks, 3)
	// TestMain has installed the command, and the demo has a test of its own.
	require.Regexp(t, `^go run \./cmd/freshet demo .*\ngo test \./\.\.\.\n$`, blocks[0][1])
	require.Equal(t, "go install ./cmd/freshet\nfreshet serve\n", blocks[1][1])
	in := install(t)
	in.serve()

	shell := exec.CommandContext(t.Context(), "sh", "-ec", strings.NewReplacer("http://127.0.0.1:8080", in.URL, "~/.freshet", "$FRESHET_DATA_DIR").Replace(blocks[2][1]))
	shell.Dir, shell.Env = "../..", in.command().Env
	shell.Env = append(shell.Env, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "NO_PROXY=127.0.0.1")
	output, err := shell.CombinedOutput()
	require.NoError(t, err, string(output))
	require.Contains(t, string(output), `"content":"Hello, river"`)
	require.Contains(t, string(output), "The post is in the reader's timeline")
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../../README.md", "../../CONTRIBUTING.md") {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		text = regexp.MustCompile("(?s)```.*?```").ReplaceAll(text, nil)
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)[)#]`).FindAllSubmatch(text, -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), string(link[1])))
			require.NoError(t, err, page)
		}
	}
}

func TestTheGuideToJobsShowsTheExampleAsItIs(t *testing.T) {
	guide, err := os.ReadFile("../../docs/streaming-job.md")
	require.NoError(t, err)
	example, err := os.ReadFile("../../examples/revenue/main.go")
	require.NoError(t, err)
	require.Contains(t, string(guide), "```go\n"+string(example)+"```")
}
