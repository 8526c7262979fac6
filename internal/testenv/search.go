package testenv

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// AskSearch makes a request of the real search server that must succeed, and decodes the answer.
func AskSearch[T any](t testing.TB, method, path, body string) (answer T) {
	t.Helper()
	request, err := http.NewRequestWithContext(context.Background(), method, RealSearch()+"/"+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, http.StatusMultipleChoices, "%s %s: %s", method, path, text)
	require.NoError(t, json.Unmarshal(text, &answer))
	return answer
}

// Indices returns the names of the real search server's indices that begin with a prefix.
func Indices(t testing.TB, prefix string) []string {
	t.Helper()
	return slices.Sorted(maps.Keys(AskSearch[map[string]struct{}](t, http.MethodGet, prefix+"*/_alias", "")))
}

// DeleteIndices deletes a namespace's indices from the real search server, which may refuse to delete by pattern.
func DeleteIndices(t testing.TB, namespace string) {
	t.Helper()
	for _, name := range Indices(t, namespace+".") {
		AskSearch[struct{}](t, http.MethodDelete, name+"?ignore_unavailable=true", "")
	}
}

// SnapshotIndex takes a snapshot of an index on the real search server, and returns what restores it over the index. It skips
// the test if the server has no folder for snapshots, as those of scripts/services have.
func SnapshotIndex(t testing.TB, index string) (restore func()) {
	t.Helper()
	settings := AskSearch[json.RawMessage](t, http.MethodGet, "_nodes/settings?filter_path=nodes.*.settings.path.repo", "")
	if !strings.Contains(string(settings), "repo") {
		t.Skip("the search server has no path.repo")
	}
	name := strings.ToLower(rand.Text())
	repository := "_snapshot/" + name
	AskSearch[struct{}](t, http.MethodPut, repository, `{"type":"fs","settings":{"location":"`+name+`"}}`)
	t.Cleanup(func() { AskSearch[struct{}](t, http.MethodDelete, repository, "") })
	only := `{"indices":"` + index + `","include_global_state":false}`
	AskSearch[struct{}](t, http.MethodPut, repository+"/old?wait_for_completion=true", only)
	return func() {
		t.Helper()
		AskSearch[struct{}](t, http.MethodPost, index+"/_close", "")
		AskSearch[struct{}](t, http.MethodPost, repository+"/old/_restore?wait_for_completion=true", only)
	}
}
