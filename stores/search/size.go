package search

import (
	"context"
	"errors"
	"net/http"
)

// Bytes returns what a generation's indices take on a server's disks, replicas included. A wrapper around the index needs
// a method Unwrap. The embedded index has only its folder to go by.
func Bytes(ctx context.Context, index Index) (int64, error) {
	switch index := index.(type) {
	case interface{ Unwrap() Index }:
		return Bytes(ctx, index.Unwrap())
	case *elastic:
		found, err := answer[struct {
			All struct {
				Total struct {
					Store struct {
						Bytes int64 `json:"size_in_bytes"`
					} `json:"store"`
				} `json:"total"`
			} `json:"_all"`
		}](index.send(ctx, http.MethodGet, index.prefix+"*/_stats/store", nil, nil))
		return found.All.Total.Store.Bytes, err
	}
	return 0, errors.ErrUnsupported
}

func (g guarded) Unwrap() Index { return g.Index }
