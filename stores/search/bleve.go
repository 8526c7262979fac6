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
	"github.com/blevesearch/bleve/v2/index/scorch"
	index "github.com/blevesearch/bleve_index_api"

	"github.com/freshetfeed/freshet/codecs"
)

var idKey = []byte("id")

type embedded struct {
	root, dir string
	path      string // of the index that is open, in dir
	index     bleve.Index
	written   expected // the checkpoints that the index must hold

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

func (b *embedded) Open(_ context.Context, lineage string) (id string, err error) {
	b.path = filepath.Join(b.dir, format+"-"+lineage)
	b.released.L, b.writing = &b.mu, map[string]bool{}
	b.index, id = openBleve(b.path)
	if b.index != nil {
		return id, nil
	}
	if err := os.RemoveAll(b.path); err != nil {
		return "", err
	}
	created, err := bleve.New(b.path, bleve.NewIndexMapping())
	if err != nil {
		return "", fmt.Errorf("create the search index: %w", err)
	}
	b.index, id = created, rand.Text()
	return id, created.SetInternal(idKey, []byte(id))
}

// openBleve returns an index with its id, or nil if it is missing, damaged or discarded.
func openBleve(path string) (bleve.Index, string) {
	opened, err := bleve.Open(path)
	if err != nil {
		return nil, ""
	}
	id, _ := opened.GetInternal(idKey)
	if id == nil {
		_ = opened.Close()
		return nil, ""
	}
	return opened, string(id)
}

// Write keeps a checkpoint as the version of a tombstone.
func (b *embedded) Write(ctx context.Context, docs []Doc) (map[int]error, error) {
	if len(docs) == 0 || !docs[len(docs)-1].InOrder {
		return nil, b.write(docs)
	}
	last := docs[len(docs)-1]
	if err := verify(ctx, b, b.written.of(last.Source)); err != nil {
		return nil, err
	}
	checkpoint := Doc{Key: checkpointKey(last.Source), Version: last.Version, Gone: true}
	return nil, b.write(append(slices.Clip(docs), checkpoint))
}

func (b *embedded) write(docs []Doc) error {
	b.claim(docs, true)
	defer b.claim(docs, false)
	reader, err := b.reader()
	if err != nil {
		return err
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
		return err
	}
	return b.index.Batch(batch)
}

// reader returns a snapshot of the index, which the caller must close.
func (b *embedded) reader() (index.IndexReader, error) {
	advanced, err := b.index.Advanced()
	if err != nil {
		return nil, err
	}
	snapshot, err := advanced.Reader()
	if snapshot == (*scorch.IndexSnapshot)(nil) { // That is all that bleve says of an index that has been closed.
		return nil, bleve.ErrorIndexClosed
	}
	return snapshot, err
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

func (b *embedded) Close() error {
	if b.index == nil {
		return nil
	}
	return b.index.Close()
}
