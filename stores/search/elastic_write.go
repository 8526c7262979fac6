package search

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
)

// action is the first line of an operation in a bulk request.
type action struct {
	ID      string `json:"_id"`
	Routing string `json:"routing,omitempty"`

	Version     *int64 `json:"version,omitzero"`
	VersionType string `json:"version_type,omitempty"`

	IfSeqNo       *int64 `json:"if_seq_no,omitzero"`
	IfPrimaryTerm *int64 `json:"if_primary_term,omitzero"`
}

// documentID hashes a key, which may be longer than the 512 bytes of an _id.
func documentID(key string) string {
	sum := sha256.Sum256([]byte(key))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// fields are what the index holds of a document. A tombstone has none.
type fields struct {
	Actor    string   `json:"actor"`
	Audience string   `json:"audience"`
	At       int64    `json:"at"`
	Ref      string   `json:"ref"`
	Terms    []string `json:"terms,omitempty"`
}

func indexOperation(d *Doc) ([]byte, error) {
	head := action{ID: documentID(d.Key), Routing: d.Source, Version: &d.Version, VersionType: "external_gte"}
	if d.Gone {
		return operation("index", head, struct{}{})
	}
	e := &d.Entry
	return operation("index", head, fields{e.ActorID, d.audience().term(), int64(e.PublishAt), e.Ref().Member(), d.terms()})
}

// operation returns the lines of one operation in a bulk request. A deletion has a nil document.
func operation(verb string, head action, document any) ([]byte, error) {
	text, err := json.Marshal(head)
	if err != nil {
		return nil, err
	}
	lines := fmt.Appendf(nil, "{%q:%s}\n", verb, text)
	if document == nil {
		return lines, nil
	}
	text, err = json.Marshal(document)
	return append(append(lines, text...), '\n'), err
}

func (e *elastic) Write(ctx context.Context, docs []Doc) (failed map[int]error, err error) {
	operations := make([][]byte, len(docs))
	for i := range docs {
		operations[i], err = indexOperation(&docs[i])
		if err != nil {
			return nil, err
		}
	}
	failed = map[int]error{}
	err = e.inParts(operations, func(from, to int) error {
		outcomes, err := e.writePart(ctx, operations[from:to], &docs[to-1])
		for i, o := range outcomes {
			if cause := o.failure(); cause != nil {
				failed[from+i] = cause
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return failed, nil
}

// writePart makes one bulk request, which ends with a checkpoint if its last document is in order.
func (e *elastic) writePart(ctx context.Context, operations [][]byte, last *Doc) ([]outcome, error) {
	if last.InOrder {
		return e.writeWithCheckpoint(ctx, operations, last.Source, last.Version)
	}
	return e.writeEntries(ctx, operations)
}

func (e *elastic) writeEntries(ctx context.Context, operations [][]byte) ([]outcome, error) {
	return e.bulk(ctx, e.alias, operations, params{"require_alias": "true"})
}

// failure says why a document was not stored, unless a later version is there.
func (o outcome) failure() error {
	switch {
	case o.Status < 300 || o.Status == http.StatusConflict:
		return nil
	case o.Status == http.StatusBadRequest && bytes.Contains(o.Error, []byte("parsing_exception")): // A closed index is a 400 too.
		return fmt.Errorf("%w: %s", ErrRefused, o.Error)
	}
	return fmt.Errorf("elasticsearch: %d: %s", o.Status, o.Error)
}
