package app

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var ownOpenAPI string

// mergeOpenAPI returns some documents as one, in JSON. They are read as the items of one YAML list, so that a later one can use the
// anchors of an earlier one. A document may keep those under x-anchors.
func mergeOpenAPI(documents []string) ([]byte, error) {
	var list strings.Builder
	for _, document := range documents {
		list.WriteString("-\n  " + strings.ReplaceAll(document, "\n", "\n  ") + "\n")
	}
	var parts []map[string]any
	if err := yaml.Unmarshal([]byte(list.String()), &parts); err != nil {
		return nil, fmt.Errorf("read the features' OpenAPI documents: %w", err)
	}
	whole := map[string]any{}
	for _, part := range parts {
		delete(part, "x-anchors")
		mergeInto(whole, part)
	}
	return json.Marshal(whole, json.Deterministic(true))
}

// mergeInto adds the members of one object to another. Two objects under one name are merged, and any other value replaces the earlier one.
func mergeInto(whole, part map[string]any) {
	for name, value := range part {
		earlier, wasObject := whole[name].(map[string]any)
		later, isObject := value.(map[string]any)
		if wasObject && isObject {
			mergeInto(earlier, later)
		} else {
			whole[name] = value
		}
	}
}
