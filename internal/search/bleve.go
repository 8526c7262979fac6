package search

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/document"
	index "github.com/blevesearch/bleve_index_api"

	"github.com/freshetfeed/freshet/codecs"
)

var idKey = []byte("id")

type embedded struct {
	root, dir string
	index     bleve.Index

	mu       sync.Mutex
	released sync.Cond
	writing  map[string]bool
}

// NewBleve returns a generation's index, in a folder that holds only such.
func NewBleve(root string, generation int) Index {
	return &embedded{root: root, dir: generationDir(root, generation)}
}

func generationDir(root string, generation int) string {
	return filepath.Join(root, fmt.Sprint("g", generation))
}

func (b *embedded) Open(_ context.Context, lineage string) (string, error) {
	path := filepath.Join(b.dir, format+"-"+lineage)
	var id []byte
	opened, err := bleve.Open(path)
	if err == nil {
		if id, _ = opened.GetInternal(idKey); id == nil {
			_ = opened.Close()
		}
	}
	if id == nil { // It is missing or damaged, and the folder's other indices are of sources that are gone.
		if err := os.RemoveAll(b.dir); err != nil {
			return "", err
		}
		if opened, err = bleve.New(path, bleve.NewIndexMapping()); err != nil {
			return "", fmt.Errorf("create the search index: %w", err)
		}
		id = []byte(rand.Text())
		err = opened.SetInternal(idKey, id)
	}
	b.index, b.released.L, b.writing = opened, &b.mu, map[string]bool{}
	return string(id), err
}

func (b *embedded) Write(_ context.Context, docs []Doc) (map[int]error, error) {
	b.claim(docs, true)
	defer b.claim(docs, false)
	reader, err := b.reader()
	if err != nil {
		return nil, err
	}
	batch, versions := b.index.NewBatch(), make(map[string]int64, len(docs))
	for _, d := range docs {
		version, known := versions[d.Key]
		if !known {
			version, err = storedVersion(reader, d.Key)
		}
		if err == nil && d.Version >= version {
			versions[d.Key], err = d.Version, batch.IndexAdvanced(b.document(d))
		}
		if err != nil {
			break
		}
	}
	if err := errors.Join(err, reader.Close()); err != nil {
		return nil, err
	}
	return nil, b.index.Batch(batch)
}

// reader returns a snapshot of the index, which the caller must close.
func (b *embedded) reader() (index.IndexReader, error) {
	advanced, err := b.index.Advanced()
	if err != nil {
		return nil, err
	}
	return advanced.Reader()
}

// claim keeps two writes of one key, as by the sink and a replay, from both passing the check of versions.
func (b *embedded) claim(docs []Doc, take bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for take && slices.ContainsFunc(docs, func(d Doc) bool { return b.writing[d.Key] }) {
		b.released.Wait()
	}
	for _, d := range docs {
		if b.writing[d.Key] = true; !take {
			delete(b.writing, d.Key)
		}
	}
	b.released.Broadcast()
}

func storedVersion(reader index.IndexReader, key string) (version int64, err error) {
	stored, err := reader.Document(key)
	if stored != nil {
		stored.VisitFields(func(f index.Field) {
			if f.Name() == "version" {
				version, err = strconv.ParseInt(string(f.Value()), 10, 64)
			}
		})
	}
	return version, err
}

func (b *embedded) document(d Doc) *document.Document {
	doc := document.NewDocument(d.Key)
	add := func(name, value string, options index.FieldIndexingOptions, analyzer analysis.Analyzer) {
		doc.AddField(document.NewTextFieldCustom(name, nil, []byte(value), options, analyzer))
	}
	add("version", strconv.FormatInt(d.Version, 10), index.StoreField, nil)
	if d.Gone {
		return doc
	}
	add("actor", d.Entry.ActorID, index.IndexField|index.SkipFreqNorm, nil)
	add("audience", d.audience().term(), index.IndexField|index.SkipFreqNorm, nil)
	const alone = index.DocValues | index.SkipDVChunking | index.SkipDVCompression // A hit would otherwise unpack 1,024 values.
	add("place", codecs.Chronological(d.Entry.PublishAt, d.Entry.Ref().Member()), index.IndexField|index.SkipFreqNorm|alone, nil)
	add("terms", strings.Join(d.terms(), " "), index.IndexField|index.SkipFreqNorm, spaced{})
	return doc
}

// spaced splits terms that were joined by spaces.
type spaced struct{}

func (spaced) Analyze(text []byte) (tokens analysis.TokenStream) {
	for term := range bytes.FieldsSeq(text) {
		tokens = append(tokens, &analysis.Token{Term: term})
	}
	return tokens
}

func (b *embedded) Refresh(context.Context) error { return nil }

func (b *embedded) Ping(context.Context) error { return nil }

func (b *embedded) Close() error {
	if b.index == nil {
		return nil
	}
	return b.index.Close()
}
