package released_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
)

// indexDump is the index of entries on a search server.
type indexDump struct {
	Name string
	// Settings are flat, and include the index's uuid.
	Settings  map[string]json.RawMessage
	Mappings  json.RawMessage
	Documents []document
}

type document struct {
	ID      string          `json:"_id"`
	Version int64           `json:"_version"`
	Source  json.RawMessage `json:"_source"`
}

// askSearch makes a request of the real search server that must succeed, and decodes the answer.
func askSearch[T any](t *testing.T, method, path string, body []byte) (answer T) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, testenv.RealSearch()+"/"+path, bytes.NewReader(body))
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

// describeIndex returns a namespace's one index of entries, without its documents.
func describeIndex(t *testing.T, namespace string) (index indexDump) {
	indices := askSearch[map[string]indexDump](t, http.MethodGet, namespace+".g*?flat_settings=true", nil)
	require.Len(t, indices, 1)
	for name, found := range indices {
		index = found
		index.Name = name
	}
	return index
}

func (d indexDump) uuid() string { return strings.Trim(string(d.Settings["index.uuid"]), `"`) }

func dumpIndex(t *testing.T, namespace string) indexDump {
	index := describeIndex(t, namespace)
	askSearch[struct{}](t, http.MethodPost, index.Name+"/_refresh", nil)
	found := askSearch[struct{ Hits struct{ Hits []document } }](t, http.MethodGet, index.Name+"/_search?size=10000&version=true", nil)
	index.Documents = found.Hits.Hits
	return index
}

// shortHash is how the release puts an id into the name of an index or an alias.
func shortHash(id string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(id))) }

// loadIndex creates the index as the release would have for the renamed topics, and returns its uuid.
func loadIndex(t *testing.T, index indexDump, topics []topic, renames *strings.Replacer) string {
	name := renames.Replace(index.Name)
	for _, each := range topics {
		name = strings.Replace(name, shortHash(each.ID), shortHash(renames.Replace(each.ID)), 1)
	}
	require.NotEqual(t, renames.Replace(index.Name), name, "the index is not named after a topic")

	settings := map[string]json.RawMessage{}
	for setting, value := range index.Settings {
		// The server adds others, which it refuses to be given.
		for _, chosen := range []string{"index.sort.", "index.merge.", "index.refresh_interval", "index.auto_expand_replicas"} {
			if strings.HasPrefix(setting, chosen) {
				settings[setting] = value
			}
		}
	}
	definition, err := json.Marshal(map[string]any{"settings": settings, "mappings": index.Mappings})
	require.NoError(t, err)
	askSearch[struct{}](t, http.MethodPut, name, definition)
	for _, d := range index.Documents {
		askSearch[struct{}](t, http.MethodPut, fmt.Sprintf("%s/_doc/%s?version=%d&version_type=external", name, d.ID, d.Version), d.Source)
	}

	namespace, _, _ := strings.Cut(name, ".")
	prefix, _, _ := strings.Cut(name, "entries-")
	uuid := describeIndex(t, namespace).uuid()
	askSearch[struct{}](t, http.MethodPut, name+"/_alias/"+prefix+"entries-"+shortHash(uuid), nil)
	return uuid
}
