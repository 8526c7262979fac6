package search

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/topology"
)

// leasePatience is how long Expunge waits for retention leases. The server renews them every 30 seconds.
const leasePatience = 2 * time.Minute

// Expunge has to undo three ways in which the server keeps an overwritten document.
//
//  1. It is in the translog until a flush.
//  2. It is a soft deletion, which merges keep until it has been flushed and the retention lease of every replica has
//     passed it. A replica that is down keeps its lease for 12 hours.
//  3. After the merge, the old segment's files stay until both the searches and the last commit have let go of them.
func (e *elastic) Expunge(ctx context.Context) error {
	if err := e.flush(ctx); err != nil {
		return err
	}
	held := e.awaitLeases(ctx) // If some never pass, what is older than them can still go.
	if err := e.flush(ctx); err != nil {
		return err
	}
	if err := onEveryShard(e.send(ctx, http.MethodPost, e.alias+"/_forcemerge", params{"only_expunge_deletes": "true"}, nil)); err != nil {
		return err
	}
	return errors.Join(held, e.flush(ctx))
}

// flush has both the searches and the last commit take up the present segments.
func (e *elastic) flush(ctx context.Context) error {
	if err := e.refresh(ctx); err != nil {
		return err
	}
	return onEveryShard(e.send(ctx, http.MethodPost, e.alias+"/_flush", params{"force": "true"}, nil))
}

// shardCopy is what the server reports of a primary shard or a replica.
type shardCopy struct {
	SeqNo struct {
		Max int64 `json:"max_seq_no"`
	} `json:"seq_no"`
	RetentionLeases struct {
		Leases []struct {
			From int64 `json:"retaining_seq_no"`
		} `json:"leases"`
	} `json:"retention_leases"`
}

// shardCopies returns the copies of each shard.
func (e *elastic) shardCopies(ctx context.Context) (map[string][]shardCopy, error) {
	result, err := answer[struct {
		Indices map[string]struct {
			Shards map[string][]shardCopy `json:"shards"`
		} `json:"indices"`
	}](e.send(ctx, http.MethodGet, e.alias+"/_stats/docs", params{"level": "shards"}, nil))
	return result.Indices[e.name].Shards, err
}

// awaitLeases returns once no lease retains a write that was made before the call.
func (e *elastic) awaitLeases(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leasePatience)
	defer cancel()
	before, err := e.shardCopies(ctx)
	for now := before; err == nil && retains(now, before); {
		topology.Sleep(ctx, time.Second)
		now, err = e.shardCopies(ctx)
	}
	if err != nil {
		return fmt.Errorf("wait for the retention leases of %s, which keep deleted documents: %w", e.name, err)
	}
	return nil
}

// retains reports whether any lease now holds a write that its shard had before.
func retains(now, before map[string][]shardCopy) bool {
	for shard, copies := range now {
		last := int64(-1)
		for _, c := range before[shard] {
			last = max(last, c.SeqNo.Max)
		}
		for _, c := range copies {
			for _, lease := range c.RetentionLeases.Leases {
				if lease.From <= last {
					return true
				}
			}
		}
	}
	return false
}

func (e *elastic) Prune(ctx context.Context, release func(id string) error) error {
	ids, err := e.indexIDs(ctx, e.prefix+"entries-*")
	if err != nil {
		return err
	}
	delete(ids, e.name)
	for name, id := range ids {
		if err := release(id); err != nil {
			return err
		}
		if err := e.deleteIndices(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (e *elastic) Drop(ctx context.Context) error {
	ids, err := e.indexIDs(ctx, e.prefix+"*")
	if len(ids) == 0 {
		return err
	}
	return e.deleteIndices(ctx, slices.Collect(maps.Keys(ids))...)
}

// deleteIndices takes whole names, since a server may refuse to delete by pattern.
func (e *elastic) deleteIndices(ctx context.Context, names ...string) error {
	_, err := answer[struct{}](e.send(ctx, http.MethodDelete, strings.Join(names, ","), params{"ignore_unavailable": "true"}, nil))
	return err
}
