package server

import (
	"context"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/freshetfeed/freshet/internal/metrics"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// sampleEvery is the pause between two samples of the time to visibility, each of which costs a sync.
	sampleEvery = 5 * time.Second
	// storedLife is how long the sizes of the stores are remembered, and storedTimeout what they may add to a scrape.
	storedLife, storedTimeout = time.Minute, 5 * time.Second
)

// meters are a server's metrics, with what it takes to feed them.
type meters struct {
	*metrics.Metrics
	// arrivals takes the time at which an event reached the inbox, whenever a sample is due.
	arrivals chan time.Time

	mu       sync.Mutex
	stored   metrics.Stored
	storedAt time.Time
}

func newMeters() *meters { return &meters{Metrics: metrics.New(), arrivals: make(chan time.Time)} }

// observeCommits leaves out a generation on standby: the records that it reads are as old as the log.
func (s *Server) observeCommits(st *stack) func(topology.Commit) {
	return func(c topology.Commit) {
		if s.live.Load() != st {
			return
		}
		if s.meters.Committed(c); c.Group == ingest.ParserName && s.roster.Ready() {
			select {
			case s.meters.arrivals <- time.Now().Add(-c.Latency):
			default:
			}
		}
	}
}

// sampleVisibility follows events that have just been parsed with a sync, as a caller with wait=own would.
func (s *Server) sampleVisibility(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case arrived := <-s.meters.arrivals:
			for s.answerSync(ctx, syncRequest{From: s.roster.Name, Foreground: true}) != nil {
				if !topology.Sleep(ctx, time.Second) {
					return
				}
			}
			s.meters.Visible(time.Since(arrived))
			topology.Sleep(ctx, sampleEvery)
		}
	}
}

// addMetrics must come after a stack's other routes.
func (s *Server) addMetrics(st *stack) {
	st.HandleAlways(http.MethodGet, "/metrics", func(w http.ResponseWriter, r *http.Request) error {
		status, err := s.instanceStatus(r.Context(), struct{}{})
		if err == nil {
			s.meters.Serve(w, r, s.state(r.Context(), st, status))
		}
		return err
	})
	st.Observe(s.meters.Requests(st.Routes()))
}

func (s *Server) state(ctx context.Context, st *stack, status InstanceStatus) *metrics.State {
	state := &metrics.State{Ready: status.Ready, Up: map[string]bool{}, Live: metrics.Generation{Number: st.generation}, Push: st.config.Push.InForce()}
	state.CacheHits, state.CacheMisses = st.Feeds.CacheHits.Load(), st.Feeds.CacheMisses.Load()
	if status.Generation == st.generation { // Otherwise the switch came during this scrape.
		state.Live.Groups = status.Groups
	}
	if standby := s.standby.Load(); standby != nil {
		state.Building = metrics.Generation{Number: standby.generation, Groups: status.Building}
	}
	for service, health := range status.Services {
		state.Up[service] = health == "ok"
	}
	if audit := status.Audit; audit != nil {
		state.Audited = audit.At
		state.Differences = slices.SortedStableFunc(slices.Values(audit.Differences), func(a, b topology.Balance) int { return a.Window.Compare(b.Window) })
	}
	s.meters.mu.Lock()
	defer s.meters.mu.Unlock()
	if time.Since(s.meters.storedAt) > storedLife {
		s.meters.stored, s.meters.storedAt = s.measureStores(ctx, st, state.Up), time.Now()
	}
	state.Stored = s.meters.stored
	return state
}

// measureStores leaves out what a store does not tell in time, but keeps the last count of dead letters: none would
// look like an empty queue.
func (s *Server) measureStores(ctx context.Context, st *stack, up map[string]bool) metrics.Stored {
	ctx, cancel := context.WithTimeout(ctx, storedTimeout)
	defer cancel()
	o, stored := s.options, metrics.Stored{Bytes: map[string]int64{}, Letters: s.meters.stored.Letters}
	note := func(store string) func(int64, error) {
		return func(bytes int64, err error) {
			if err == nil {
				stored.Bytes[store] = bytes
			}
		}
	}
	stored.Bytes["state"] = folderBytes(filepath.Join(o.DataDir, stateDir))
	if up["redis"] {
		note("redis")(st.config.Cache.Bytes(ctx))
	}
	if o.Elasticsearch == "" {
		stored.Bytes["search"] = folderBytes(o.bleveDir())
	} else if up["search"] {
		note("search")(search.Bytes(ctx, st.config.Index))
	}
	if len(o.Kafka) == 0 {
		stored.Bytes["kafka"] = folderBytes(filepath.Join(o.DataDir, kafkaDir))
	} else if up["kafka"] {
		note("kafka")(topicBytes(st.runtime))
	}
	if up["kafka"] {
		letters := map[string]int64{}
		if s.eachLetter(ctx, nil, func(l topology.Letter) { letters[l.Processor]++ }) == nil {
			stored.Letters = letters
		}
	}
	return stored
}

func topicBytes(runtime *topology.Runtime) (total int64, _ error) {
	topics, err := runtime.Bytes()
	for _, bytes := range topics {
		total += bytes
	}
	return total, err
}

// folderBytes skips the files that go while it looks.
func folderBytes(dir string) (total int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
