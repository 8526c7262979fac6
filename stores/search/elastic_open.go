package search

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
)

// entryMappings keeps time as a long, since a date field drops microseconds. It takes the index's id.
const entryMappings = `{
  "_meta": {"id": %q},
  "dynamic": "strict",
  "properties": {
    "actor":      {"type": "keyword"},
    "audience":   {"type": "keyword"},
    "at":         {"type": "long"},
    "ref":        {"type": "keyword"},
    "terms":      {"type": "keyword", "doc_values": false},
    "checkpoint": {"type": "keyword"}
  }
}`

// replicaIfPossible keeps the health of a single server green.
const replicaIfPossible = `"auto_expand_replicas": "0-1"`

// entrySettings are in the order of their worth. No result depends on any of them.
var entrySettings = []string{
	// Segments are kept in the order of feeds, so a query stops at its first page, however much matches.
	`"sort.field": ["at", "ref"], "sort.order": ["desc", "desc"]`,
	// By default, Expunge would pass over a segment in which under a tenth of the documents are deleted.
	`"merge.policy.expunge_deletes_allowed": 0`,
	// By default an idle index stops refreshing, and its next query waits.
	`"refresh_interval": "1s"`,
	replicaIfPossible,
}

// Open writes through an alias. A write to an index that was deleted would create it anew, empty and unmapped. The
// alias names the index's id, so an instance never reads one that another has made anew and is still filling.
func (e *elastic) Open(ctx context.Context, lineage string) (string, error) {
	e.name = e.prefix + "entries-" + format + "-" + lineage + "-index"
	if err := e.create(ctx, e.name, fmt.Sprintf(entryMappings, rand.Text()), entrySettings...); err != nil {
		return "", err
	}
	ids, err := e.indexIDs(ctx, e.name)
	if err != nil {
		return "", err
	}
	id := ids[e.name]
	e.alias = fmt.Sprintf("%sentries-%.6x", e.prefix, sha256.Sum256([]byte(id)))
	_, err = answer[struct{}](e.send(ctx, http.MethodPut, e.name+"/_aliases/"+e.alias, nil, nil))
	return id, err
}

// create makes an index unless it is there. Managed servers refuse some settings, and do not always say which, so after
// each refusal it tries again without the last one.
func (e *elastic) create(ctx context.Context, name, mappings string, settings ...string) error {
	for {
		body := fmt.Appendf(nil, `{"settings":{%s},"mappings":%s}`, strings.Join(settings, ","), mappings)
		_, err := answer[struct{}](e.send(ctx, http.MethodPut, name, nil, body))
		if err == nil || strings.Contains(err.Error(), "resource_already_exists_exception") {
			return nil
		}
		if len(settings) == 0 || !hasStatus(err, http.StatusBadRequest) {
			return err
		}
		settings = settings[:len(settings)-1]
	}
}

// indexIDs returns, by name, the ids of the indices that match a pattern. Up to format v3 the id was the server's uuid,
// which a restore may or may not change.
func (e *elastic) indexIDs(ctx context.Context, pattern string) (map[string]string, error) {
	found, err := answer[map[string]struct {
		Mappings struct {
			Meta struct {
				ID string `json:"id"`
			} `json:"_meta"`
		} `json:"mappings"`
		Settings struct {
			UUID string `json:"index.uuid"`
		} `json:"settings"`
	}](e.send(ctx, http.MethodGet, pattern, params{"flat_settings": "true", "expand_wildcards": "open,closed"}, nil))
	ids := map[string]string{}
	for name, index := range found {
		ids[name] = cmp.Or(index.Mappings.Meta.ID, index.Settings.UUID)
	}
	return ids, err
}
