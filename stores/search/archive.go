package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/renameio/v2/maybe"
)

// MaxRows is how many rows one period can have.
const MaxRows = maxResults

// Archive is a kind of record that is kept by period. Such records cannot be derived again, so they outlast the index and
// its generation. A period's name must be fit for a file's.
type Archive[T any] struct{ shelf }

// shelf names an archive, with its format version, and maps its rows' members.
type shelf struct{ name, mapping string }

type archiver interface {
	put(ctx context.Context, s shelf, period string, until time.Time, rows []jsontext.Value) error
	get(ctx context.Context, s shelf, period string) ([]jsontext.Value, error)
}

// Put replaces a period's rows, keeps the first [MaxRows] until a time, and drops the periods whose time has passed.
func (a Archive[T]) Put(ctx context.Context, index Index, period string, until time.Time, rows []T) (err error) {
	texts := make([]jsontext.Value, min(len(rows), MaxRows))
	for i := range texts {
		if texts[i], err = json.Marshal(rows[i]); err != nil {
			return err
		}
	}
	return index.put(ctx, a.shelf, period, until, texts)
}

// Get returns a period's rows in order of their member place.
func (a Archive[T]) Get(ctx context.Context, index Index, period string) ([]T, error) {
	texts, err := index.get(ctx, a.shelf, period)
	var rows []T
	for _, text := range texts {
		var row T
		err = errors.Join(err, json.Unmarshal(text, &row))
		rows = append(rows, row)
	}
	return rows, err
}

func (b *embedded) archiveFile(s shelf, period string) string {
	return filepath.Join(b.root+"."+s.name, period+".json")
}

// put keeps a file's expiry as its time of modification.
func (b *embedded) put(_ context.Context, s shelf, period string, until time.Time, rows []jsontext.Value) error {
	path := b.archiveFile(s, period)
	text, err := json.Marshal(rows)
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

func (b *embedded) get(_ context.Context, s shelf, period string) (rows []jsontext.Value, _ error) {
	text, err := os.ReadFile(b.archiveFile(s, period))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &rows)
	return rows, err
}

const archiveMappings = `{"dynamic": "strict", "properties": {"period": {"type": "keyword"}, "until": {"type": "date"}, "place": {"type": "integer"}, %s}}`

type archived struct {
	Period string         `json:"period"`
	Until  time.Time      `json:"until"`
	Row    jsontext.Value `json:",embed"` //nolint:staticcheck // It is this JSON library's option.
}

func (e *elastic) archiveIndex(s shelf) string {
	namespace, _, _ := strings.Cut(e.prefix, ".")
	return namespace + "." + s.name
}

func (e *elastic) put(ctx context.Context, s shelf, period string, until time.Time, rows []jsontext.Value) (err error) {
	index := e.archiveIndex(s)
	if err := e.create(ctx, index, fmt.Sprintf(archiveMappings, s.mapping), replicaIfPossible); err != nil {
		return err
	}
	ids, operations := make([]string, len(rows)), make([][]byte, len(rows))
	for i, row := range rows {
		ids[i] = fmt.Sprintf("%s/%d", period, i+1)
		operations[i], err = operation("index", action{ID: ids[i]}, archived{period, until, row})
		if err != nil {
			return err
		}
	}
	if err := e.changeArchive(ctx, index, operations); err != nil {
		return err
	}
	kept, err := json.Marshal(ids)
	if err != nil {
		return err
	}
	replaced := fmt.Sprintf(`{"bool":{"filter":{"term":{"period":%q}},"must_not":{"ids":{"values":%s}}}}`, period, kept)
	return e.deleteMatching(ctx, index, fmt.Sprintf(`{"bool":{"should":[%s,{"range":{"until":{"lt":"now"}}}]}}`, replaced))
}

// deleteMatching deletes the rows that a query matches. Not every server has _delete_by_query.
func (e *elastic) deleteMatching(ctx context.Context, index, query string) error {
	body := fmt.Appendf(nil, `{"size":%d,"_source":false,"query":%s}`, maxResults, query)
	for {
		result, err := answer[struct {
			Hits struct {
				Hits []action `json:"hits"`
			} `json:"hits"`
		}](e.send(ctx, http.MethodPost, index+"/_search", params{"allow_partial_search_results": "false", "filter_path": "hits.hits._id"}, body))
		if err != nil {
			return err
		}
		operations := make([][]byte, len(result.Hits.Hits))
		for i, row := range result.Hits.Hits {
			operations[i], err = operation("delete", row, nil)
			if err != nil {
				return err
			}
		}
		if err := e.changeArchive(ctx, index, operations); err != nil || len(operations) < maxResults {
			return err
		}
	}
}

// changeArchive returns once some operations show in searches.
func (e *elastic) changeArchive(ctx context.Context, index string, operations [][]byte) error {
	return e.inParts(operations, func(from, to int) error {
		outcomes, err := e.bulk(ctx, index, operations[from:to], params{"refresh": "true"})
		for _, o := range outcomes {
			if len(o.Error) > 0 {
				return errorOf(o.Status, o.Error)
			}
		}
		return err
	})
}

func (e *elastic) get(ctx context.Context, s shelf, period string) (rows []jsontext.Value, _ error) {
	query := fmt.Appendf(nil, `{"size":%d,"sort":["place"],"query":{"term":{"period":%q}}}`, MaxRows, period)
	result, err := answer[struct {
		Hits struct {
			Hits []struct {
				Source jsontext.Value `json:"_source"`
			} `json:"hits"`
		} `json:"hits"`
	}](e.send(ctx, http.MethodPost, e.archiveIndex(s)+"/_search", params{
		"ignore_unavailable": "true", "allow_partial_search_results": "false", "filter_path": "hits.hits._source",
	}, query))
	for _, hit := range result.Hits.Hits {
		rows = append(rows, hit.Source)
	}
	return rows, err
}
