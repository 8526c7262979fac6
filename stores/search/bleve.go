package search

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/document"
	index "github.com/blevesearch/bleve_index_api"

	"github.com/freshetfeed/freshet/codecs"
)

type embedded struct {
	root, dir string
	path      string // of the index that is open, in dir
	store     *store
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
	opened := existingStore(b.path)
	if opened == nil {
		opened, err = newStore(b.path)
	}
	if err != nil {
		return "", err
	}
	b.store = opened
	return opened.id, nil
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
	reader, err := b.store.reader()
	if err != nil {
		return err
	}
	batch, versions := index.NewBatch(), make(map[string]int64, len(docs))
	for _, d := range docs {
		version, known := versions[d.Key]
		if !known {
			version, err = storedVersion(reader, d.Key)
		}
		if err == nil && d.Version >= version {
			versions[d.Key] = d.Version
			batch.Update(b.document(d))
		}
		if err != nil {
			break
		}
	}
	if err := errors.Join(err, reader.Close()); err != nil {
		return err
	}
	return b.store.apply(batch)
}

// claim keeps two writes of one key, as by the sink and a replay, from both passing the check of versions.
func (b *embedded) claim(docs []Doc, take bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for take && slices.ContainsFunc(docs, func(d Doc) bool { return b.writing[d.Key] }) {
		b.released.Wait()
	}
	for _, d := range docs {
		b.writing[d.Key] = true
		if !take {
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
	if b.store == nil {
		return nil
	}
	return b.store.close()
}
