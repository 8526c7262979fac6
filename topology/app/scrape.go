package app

import (
	"context"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/metrics"
)

// sizesLife is how long the sizes of the stores are remembered, and sizesTimeout what they may add to a scrape.
const sizesLife, sizesTimeout = time.Minute, 5 * time.Second

// sizes remembers the metrics that are slow to look up.
type sizes struct {
	mu     sync.Mutex
	stored metrics.Stored
	at     time.Time
}

func (in *Instance) scrape(w http.ResponseWriter, r *http.Request, st *stack) error {
	status, err := in.instanceStatus(r.Context(), struct{}{})
	if err == nil {
		in.Metrics.Serve(w, r, in.state(r.Context(), st, status))
	}
	return err
}

func (in *Instance) state(ctx context.Context, st *stack, status InstanceStatus) *metrics.State {
	state := &metrics.State{Ready: status.Ready, Up: map[string]bool{}, Live: metrics.Generation{Number: st.root.Number}}
	if status.Generation == st.root.Number { // Otherwise the switch came during this scrape.
		state.Live.Groups = status.Groups
	}
	if standby := in.standby.Load(); standby != nil {
		state.Building = metrics.Generation{Number: standby.root.Number, Groups: status.Building}
	}
	for service, health := range status.Services {
		state.Up[service] = health == "ok"
	}
	if audit := status.Audit; audit != nil {
		state.Audited = audit.At
		state.Differences = slices.SortedStableFunc(slices.Values(audit.Differences), func(a, b topology.Balance) int { return a.Window.Compare(b.Window) })
	}
	in.sizes.mu.Lock()
	defer in.sizes.mu.Unlock()
	if time.Since(in.sizes.at) > sizesLife {
		in.sizes.stored, in.sizes.at = in.measureStores(ctx, st, state.Up), time.Now()
	}
	state.Stored = in.sizes.stored
	return state
}

// measureStores leaves out what a store does not tell in time, but keeps the last count of dead letters: none would
// look like an empty queue.
func (in *Instance) measureStores(ctx context.Context, st *stack, up map[string]bool) metrics.Stored {
	ctx, cancel := context.WithTimeout(ctx, sizesTimeout)
	defer cancel()
	stored := metrics.Stored{Bytes: map[string]int64{}, Letters: in.sizes.stored.Letters}
	stored.Bytes["state"] = FolderBytes(in.kafka.Dir)
	kafka := Service{Name: "kafka", Bytes: func(context.Context) (int64, error) { return in.kafkaBytes(st) }}
	for _, service := range append([]Service{kafka}, st.services...) {
		if service.Bytes == nil || !up[service.Name] {
			continue
		}
		if bytes, err := service.Bytes(ctx); err == nil {
			stored.Bytes[service.Name] = bytes
		}
	}
	letters := map[string]int64{}
	if up["kafka"] && in.eachLetter(ctx, nil, func(l topology.Letter) { letters[l.Processor]++ }) == nil {
		stored.Letters = letters
	}
	return stored
}

func (in *Instance) kafkaBytes(st *stack) (total int64, _ error) {
	if len(in.Options.Kafka) == 0 {
		return FolderBytes(filepath.Join(in.Options.DataDir, kafkaDir)), nil
	}
	topics, err := st.runtime.Bytes()
	for _, bytes := range topics {
		total += bytes
	}
	return total, err
}
