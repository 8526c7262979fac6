package cache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/freshetfeed/freshet/topology"
)

const (
	// pipelineEntries bounds one round trip, so that it neither holds up reads nor nears the client's timeout.
	pipelineEntries = 4096
	// writePatience is how long a server may fail to answer a write before its tenures are given up.
	writePatience = 5 * time.Second
	writeRetryGap = 100 * time.Millisecond
)

// change is some commands on one key.
type change struct {
	key      string
	slot     int
	commands []redis.Cmder
}

// writer sends one batch of changes, and notes which run took them. No change is dropped unnoticed:
//
//   - If the server refuses a change, as a full one does, the key is deleted, and its mark with it.
//   - If it refuses that too, or does not answer, the slot is noted as taken by no run, and commit closes its tenure.
type writer struct {
	cache   *Timelines
	queued  map[*redis.Client][]change
	entries int // in queued
	routed  bool

	mu     sync.Mutex
	runs   map[int]string          // by slot; empty unless one run took all of the slot's changes
	failed map[*redis.Client]error // the servers that are not tried again in this batch; nil stands for the map of a cluster
	cause  error                   // of the first change that no run took
}

func (t *Timelines) newWriter() *writer {
	return &writer{cache: t, queued: map[*redis.Client][]change{}, runs: map[int]string{}, failed: map[*redis.Client]error{}}
}

// add queues commands on a key that carry some number of entries. It sends the queue when that is full.
func (w *writer) add(ctx context.Context, key string, entries int, commands ...redis.Cmder) {
	c := change{key, w.cache.slot(key), commands}
	node, err := w.route(ctx, key)
	if err != nil {
		w.note(c, "", err)
		return
	}
	w.queued[node] = append(w.queued[node], c)
	w.entries += entries
	if w.entries >= pipelineEntries {
		w.flush(ctx)
	}
}

// route returns the server of a key, or why it is not to be tried.
func (w *writer) route(ctx context.Context, key string) (*redis.Client, error) {
	if err := w.failed[nil]; err != nil {
		return nil, err
	}
	if !w.routed { // Only the first lookup can have to wait for the map of a cluster.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, writePatience)
		defer cancel()
		w.routed = true
	}
	node, err := w.cache.node(ctx, key)
	if err != nil {
		w.failed[nil] = err
		return nil, err
	}
	return node, w.failed[node]
}

// flush sends what is queued, to all servers at once.
func (w *writer) flush(ctx context.Context) {
	var sending sync.WaitGroup
	for node, changes := range w.queued {
		deliver := func() {
			refused := w.send(ctx, node, changes)
			w.drop(ctx, node, refused)
		}
		if len(w.queued) == 1 {
			deliver()
		} else {
			sending.Go(deliver)
		}
	}
	sending.Wait()
	clear(w.queued)
	w.entries = 0
}

// drop deletes the keys of changes that were refused.
func (w *writer) drop(ctx context.Context, node *redis.Client, refused []change) {
	if len(refused) == 0 {
		return
	}
	for i, c := range refused {
		refused[i].commands = []redis.Cmder{redis.NewIntCmd(ctx, "unlink", c.key)}
		w.cache.trims.forget(c.key)
	}
	for _, c := range w.send(ctx, node, refused) {
		w.note(c, "", firstError(c.commands))
	}
}

// send makes changes on one server. It returns those that the server has refused, and notes the outcome of the others.
func (w *writer) send(ctx context.Context, node *redis.Client, changes []change) (refused []change) {
	server, err := w.exchange(ctx, node, changes)
	if err != nil {
		w.mu.Lock()
		w.failed[node] = err
		w.mu.Unlock()
	}
	for _, c := range changes {
		if err == nil && firstError(c.commands) != nil {
			refused = append(refused, c)
		} else {
			w.note(c, server.run, err)
		}
	}
	return refused
}

// exchange tries again for a while if a tenure is at stake, so that a broken connection does not cost every reader a fill.
func (w *writer) exchange(ctx context.Context, node *redis.Client, changes []change) (replication, error) {
	commands := make([]redis.Cmder, 0, len(changes))
	for _, c := range changes {
		commands = append(commands, c.commands...)
	}
	atStake := func(c change) bool { return w.cache.tenures.of(c.slot).open() }
	ctx, cancel := context.WithTimeout(ctx, writePatience)
	defer cancel()
	for {
		server, err := w.cache.exchange(ctx, node, commands)
		if err == nil || !slices.ContainsFunc(changes, atStake) {
			return server, err
		}
		if !topology.Sleep(ctx, writeRetryGap) {
			return server, err
		}
	}
}

// note records the run that took a change. If none did, err may say why.
func (w *writer) note(c change, run string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if run == "" {
		w.cause = cmp.Or(w.cause, err, errReplica)
	}
	earlier, known := w.runs[c.slot]
	if known && earlier != run {
		run = ""
	}
	w.runs[c.slot] = run
}

var errOtherRun = errors.New("another server has taken them, or the same one after a restart or a failover")

// commit sends the rest of the batch, and closes the tenures that lack any of it. It fails only if Kafka does, or ctx has ended.
func (w *writer) commit(ctx context.Context) error {
	w.flush(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return w.cache.tenures.closeUnless(ctx, w.runs, cmp.Or(w.cause, errOtherRun))
}
