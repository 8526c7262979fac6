package search

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2/maybe"
)

// MaxScores is how many scores one period can have.
const MaxScores = maxResults

// Score is a post's place in the global hot list at the end of a period. It holds no text.
type Score struct {
	Place      int       `json:"place"`
	PostID     string    `json:"objectId"`
	Author     string    `json:"actorId"`
	Scope      string    `json:"scope,omitempty"`
	PublishAt  time.Time `json:"publishAt"`
	HotScore   float64   `json:"hotScore"`
	Engagement float64   `json:"engagement"`
	Like       int       `json:"like"`
	Comment    int       `json:"comment"`
	Share      int       `json:"share"`
	UV         int       `json:"uv"`
	Frozen     bool      `json:"frozen"`
}

// Audit keeps past hot scores. They cannot be derived again, so they outlast the index and its generation. A period's
// name must be fit for a file's.
type Audit interface {
	// PutScores replaces a period's scores, keeps them until a time, and drops those whose time has passed.
	PutScores(ctx context.Context, period string, until time.Time, scores []Score) error
	// Scores returns a period's scores in order of place.
	Scores(ctx context.Context, period string) ([]Score, error)
}

func (b *embedded) auditFile(period string) string {
	return filepath.Join(b.dir+".hot-scores-v1", period+".json")
}

// PutScores keeps a file's expiry as its time of modification.
func (b *embedded) PutScores(_ context.Context, period string, until time.Time, scores []Score) error {
	path := b.auditFile(period)
	text, err := json.Marshal(scores)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	files, err := os.ReadDir(filepath.Dir(path))
	for _, file := range files {
		if info, gone := file.Info(); gone == nil && info.ModTime().Before(time.Now()) {
			err = errors.Join(err, os.Remove(filepath.Join(filepath.Dir(path), file.Name())))
		}
	}
	return errors.Join(err, maybe.WriteFile(path, text, 0o600), os.Chtimes(path, until, until))
}

func (b *embedded) Scores(_ context.Context, period string) (scores []Score, _ error) {
	text, err := os.ReadFile(b.auditFile(period))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &scores)
	return scores, err
}

const auditDefinition = `{
  "settings": {"auto_expand_replicas": "0-1"},
  "mappings": {
    "dynamic": "strict",
    "properties": {
      "period": {"type": "keyword"}, "until": {"type": "date"}, "place": {"type": "integer"},
      "objectId": {"type": "keyword"}, "actorId": {"type": "keyword"}, "scope": {"type": "keyword"},
      "publishAt": {"type": "date"}, "hotScore": {"type": "double"}, "engagement": {"type": "double"},
      "like": {"type": "long"}, "comment": {"type": "long"}, "share": {"type": "long"}, "uv": {"type": "long"},
      "frozen": {"type": "boolean"}
    }
  }
}`

type scoreSource struct {
	Period string    `json:"period"`
	Until  time.Time `json:"until"`
	Score
}

func (e *elastic) auditIndex() string {
	namespace, _, _ := strings.Cut(e.prefix, ".")
	return namespace + ".hot-scores-v1"
}

func (e *elastic) PutScores(ctx context.Context, period string, until time.Time, scores []Score) error {
	if err := e.create(ctx, e.auditIndex(), auditDefinition); err != nil {
		return err
	}
	drop := e.api.DeleteByQuery
	query := fmt.Sprintf(`{"query":{"bool":{"should":[{"term":{"period":%q}},{"range":{"until":{"lt":"now"}}}]}}}`, period)
	_, err := answer[struct{}](drop([]string{e.auditIndex()}, strings.NewReader(query), drop.WithContext(ctx), drop.WithConflicts("proceed"), drop.WithRefresh(true)))
	if err != nil || len(scores) == 0 {
		return err
	}
	var body bytes.Buffer
	for _, score := range scores {
		fmt.Fprintf(&body, `{"index":{"_id":"%s/%d"}}`+"\n", period, score.Place)
		if err := json.MarshalWrite(&body, scoreSource{period, until, score}); err != nil {
			return err
		}
		body.WriteByte('\n')
	}
	bulk := e.api.Bulk
	result, err := answer[struct {
		Errors bool `json:"errors"`
	}](bulk(&body, bulk.WithContext(ctx), bulk.WithIndex(e.auditIndex()), bulk.WithRefresh("true"), bulk.WithFilterPath("errors")))
	if result.Errors {
		return errors.New("elasticsearch: some hot scores were not stored")
	}
	return err
}

func (e *elastic) Scores(ctx context.Context, period string) (scores []Score, _ error) {
	search := e.api.Search
	query := fmt.Sprintf(`{"size":%d,"sort":["place"],"query":{"term":{"period":%q}}}`, MaxScores, period)
	result, err := answer[struct {
		Hits struct {
			Hits []struct {
				Source Score `json:"_source"`
			} `json:"hits"`
		} `json:"hits"`
	}](search(search.WithContext(ctx), search.WithIndex(e.auditIndex()), search.WithIgnoreUnavailable(true),
		search.WithAllowPartialSearchResults(false), search.WithBody(strings.NewReader(query)), search.WithFilterPath("hits.hits._source")))
	for _, hit := range result.Hits.Hits {
		scores = append(scores, hit.Source)
	}
	return scores, err
}
