package api

import (
	_ "embed"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var openAPISource []byte

var openAPI = sync.OnceValues(func() ([]byte, error) {
	var document map[string]any
	if err := yaml.Unmarshal(openAPISource, &document); err != nil {
		return nil, err
	}
	delete(document, "x-anchors")
	body, err := json.Marshal(document, json.Deterministic(true))
	return body[:len(body):len(body)], err // send appends to it.
})

// HandleOpenAPI adds the public route that describes a standard server. It answers while state is being restored.
func (a *API) HandleOpenAPI() {
	a.route(http.MethodGet, "/openapi.json", Public, func(w http.ResponseWriter, _ *http.Request) error {
		body, err := openAPI()
		if err == nil {
			send(w, http.StatusOK, "application/json", body)
		}
		return err
	})
}
