package search

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
)

// maxBulkBytes is half of what the smallest managed servers take in one request.
const maxBulkBytes = 5 << 20

// inParts calls send for consecutive ranges of some operations, each small enough for one request. A request that the
// server finds too large is split, and later requests are kept as small.
func (e *elastic) inParts(operations [][]byte, send func(from, to int) error) error {
	for from := 0; from < len(operations); {
		limit := int(e.bulkBytes.Load())
		to, size := from+1, len(operations[from])
		for to < len(operations) && size+len(operations[to]) <= limit {
			size += len(operations[to])
			to++
		}
		switch err := send(from, to); {
		case err == nil:
			from = to
		case !hasStatus(err, http.StatusRequestEntityTooLarge):
			return err
		case to-from == 1:
			return fmt.Errorf("one document has %d bytes: raise http.max_content_length, or the limit of a proxy: %w", size, err)
		default:
			e.bulkBytes.Store(int64(size / 2))
		}
	}
	return nil
}

// outcome is the server's answer to one operation of a bulk request.
type outcome struct {
	Status int            `json:"status"`
	Error  jsontext.Value `json:"error"`
	revision
}

// revision names one write of a document. A later write can be made to depend on it.
type revision struct {
	SeqNo       int64 `json:"_seq_no"`
	PrimaryTerm int64 `json:"_primary_term"`
}

// bulk makes one request, and returns the outcome of each operation.
func (e *elastic) bulk(ctx context.Context, index string, operations [][]byte, params params) ([]outcome, error) {
	params["filter_path"] = "items.*.status,items.*.error,items.*._seq_no,items.*._primary_term"
	result, err := answer[struct {
		Items []struct {
			Index  *outcome `json:"index"`
			Create *outcome `json:"create"`
			Delete *outcome `json:"delete"`
		} `json:"items"`
	}](e.send(ctx, http.MethodPost, index+"/_bulk", params, bytes.Join(operations, nil)))
	if err != nil {
		return nil, err
	}
	outcomes := make([]outcome, 0, len(operations))
	for _, item := range result.Items {
		if o := cmp.Or(item.Index, item.Create, item.Delete); o != nil {
			outcomes = append(outcomes, *o)
		}
	}
	if len(outcomes) != len(operations) {
		return nil, fmt.Errorf("elasticsearch: answered for %d of %d documents", len(outcomes), len(operations))
	}
	return outcomes, nil
}
