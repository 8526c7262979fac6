// Package control owns the control topic: the few facts that all instances share and that nothing can derive.
package control

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/topology"
)

// Topic is <namespace>.control. Its records are plain and kept for ever.
var Topic = topology.NewStream("control", topology.JSON[Fact](), topology.External(), topology.Compacted(), topology.Partitions(1))

// Fact is the value of one key.
type Fact struct {
	Version int       `json:"version"`
	Value   string    `json:"value"`
	Count   int       `json:"count,omitempty"`
	Offset  int64     `json:"offset,omitempty"`
	At      time.Time `json:"at,omitzero"`
}

func check(r topology.Record[Fact], err error) error {
	if err != nil {
		return fmt.Errorf("read the control topic: %w", err)
	} else if r.Value.Version != 1 {
		return fmt.Errorf("control record %q has format version %d; this build reads 1", r.Key, r.Value.Version)
	}
	return nil
}

// facts returns those whose keys have a prefix, oldest first.
func facts(ctx context.Context, host topology.Host, prefix string) (found []Fact, _ error) {
	for r, err := range Topic.Read(ctx, host) {
		if err := check(r, err); err != nil {
			return nil, err
		} else if strings.HasPrefix(r.Key, prefix) {
			found = append(found, r.Value)
		}
	}
	return found, nil
}

func state(ctx context.Context, host topology.Host, key string, fact Fact) error {
	fact.Version = 1
	return Topic.Publish(ctx, host, topology.Record[Fact]{Key: key, Value: fact})
}

// CursorKey returns the secret that signs cursors, making it on the first start. Instances that start together each
// offer one under a key of its own, so that compaction keeps them all, and the first offer counts.
func CursorKey(ctx context.Context, host topology.Host) ([]byte, error) {
	const prefix = "cursor-key/"
	for {
		offers, err := facts(ctx, host, prefix)
		if len(offers) > 0 {
			return []byte(offers[0].Value), nil
		}
		if err == nil {
			err = state(ctx, host, prefix+rand.Text(), Fact{Value: rand.Text() + rand.Text()})
		}
		if err != nil {
			return nil, err
		}
	}
}

// CacheEra counts how often the cache's identity has changed. A Redis server that is taken back into use has missed the
// pushes in between, and so has a timeline that was trimmed to a smaller cap, so marks name the era that they trust.
func CacheEra(ctx context.Context, host topology.Host, identity string) (int, error) {
	return Era(ctx, host, "cache", identity)
}

// Era counts how often the identity under a key has changed.
func Era(ctx context.Context, host topology.Host, key, identity string) (int, error) {
	past, err := facts(ctx, host, key)
	if err != nil {
		return 0, err
	}
	var last Fact
	if len(past) > 0 {
		last = past[len(past)-1]
	}
	if last.Value == identity {
		return last.Count, nil
	}
	return last.Count + 1, state(ctx, host, key, Fact{Value: identity, Count: last.Count + 1})
}
