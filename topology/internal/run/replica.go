package run

import (
	"sync/atomic"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
)

// Replica is this instance's copy of the served and looked-up tables of one processor. All partitions share one store,
// so a read need not know which partitioner placed its key, and a scan covers the whole table.
type Replica struct {
	DB        *store.DB
	followers []*store.Follower // by partition
	Ready     atomic.Bool
}

func openReplica(keeper *graph.Plan, options store.Options) (*Replica, error) {
	options.Stamped = true
	db, err := store.Open(options)
	if err != nil {
		return nil, err
	}
	r, keep := &Replica{DB: db}, keeper.Layout.KeyFilter(keeper.Copied)
	for p := range keeper.Partitions {
		follower, err := db.Follow(p, keep, false)
		if err != nil {
			_ = db.Close()
			return nil, err
		}
		r.followers = append(r.followers, follower)
	}
	return r, nil
}

func (r *Replica) byPartition(topic string) map[broker.Partition]*store.Follower {
	followers := map[broker.Partition]*store.Follower{}
	for i, f := range r.followers {
		followers[broker.Partition{Topic: topic, Index: int32(i)}] = f
	}
	return followers
}
