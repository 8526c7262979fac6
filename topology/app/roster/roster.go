// Package roster owns which instances are running, whether this one may answer reads, and questions to all of them.
//
// Every instance writes a beat to one topic each second, and follows it. A beat that comes back gives its writer a lease
// from the time it was sent. An instance whose lease has run out, even for a moment, has lapsed: it is unready until it has
// caught up again. Whoever asks a question waits for every other instance, and gives one up only when a beat of its own,
// sent a whole lease after it last heard of that instance, has come back with none of the other's before it. The other has
// lapsed by then, so each instance either answers a sync or catches up before it serves again. No clocks are compared.
//
// An instance that knows of no other can serve while Kafka is down. Since Kafka may be down only for it, it needs a second
// witness: every instance signs one key in another store each second, and it keeps its lease while it finds its own name there. An
// instance that finds a name there which it does not hear waits for that lease to end before it reports a sync as done. One that
// cannot reach the witness serves reads, but reports no sync. A job without a witness is unready while Kafka is down.
package roster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/topology"
)

const (
	beatEvery = time.Second
	// Lease is how long an instance may be silent.
	Lease = 6 * time.Second
)

// Topic is <namespace>.roster.
var Topic = topology.NewStream("roster", topology.JSON[message](), topology.External(), topology.Partitions(1), topology.Retention(time.Hour))

type message struct {
	Version  int    `json:"version"`
	Kind     string `json:"kind"` // beat, bye, ask or answer
	Instance string `json:"instance"`
	Boot     string `json:"boot"`
	// Sent is the time since its writer's start.
	Sent int64 `json:"sent,omitempty"`

	ID       string          `json:"id,omitempty"`
	Question string          `json:"question,omitempty"`
	Body     json.RawMessage `json:"body,omitempty"`
	Error    string          `json:"error,omitempty"`
}

type peer struct {
	boot  string
	heard time.Duration
}

// Roster is one instance's part. It is safe for concurrent use.
type Roster struct {
	// Name is this instance's.
	Name string
	// Lapsed gets a signal when the instance should catch up.
	Lapsed chan struct{}

	runtime *topology.Runtime
	witness Witness
	boot    string
	started time.Time
	until   atomic.Int64 // when readiness ends, or 0 while it has lapsed
	term    atomic.Int64

	mu        sync.Mutex
	lease     time.Duration // its end, as far as beats have come back
	good      time.Duration // the same, and as far as it was alone
	joined    bool
	next      int64
	peers     map[string]peer
	signers   map[string]time.Duration // when each other name was last found with the witness
	witnessed bool                     // the witness answered last time
	answers   map[string]func(context.Context, jsontext.Value) (jsontext.Value, error)
	inquiry   map[string]*inquiry
	moved     chan struct{} // closed after each record
	life      context.Context
	stop      context.CancelFunc
	routines  sync.WaitGroup
}

// New returns a roster that can be given answers before it joins. The witness may be nil.
func New(runtime *topology.Runtime, witness Witness) *Roster {
	r := &Roster{
		Name: runtime.Instance(), Lapsed: make(chan struct{}, 1), runtime: runtime, witness: witness, boot: rand.Text()[:10], started: time.Now(), moved: make(chan struct{}),
		peers: map[string]peer{}, signers: map[string]time.Duration{},
		answers: map[string]func(context.Context, jsontext.Value) (jsontext.Value, error){}, inquiry: map[string]*inquiry{},
	}
	r.term.Store(1)
	if witness == nil {
		r.witness = noWitness
	}
	r.life, r.stop = context.WithCancel(context.Background())
	return r
}

func (r *Roster) now() time.Duration { return time.Since(r.started) }

// Join announces the instance, and returns once it knows the others.
func (r *Roster) Join(ctx context.Context) error {
	from, err := Topic.OffsetAt(ctx, r.runtime, "", time.Now().Add(-3*Lease))
	if err != nil {
		return err
	}
	r.routines.Go(func() { _ = Topic.Follow(r.life, r.runtime, from, r.hear) })
	r.routines.Go(func() {
		for _ = r.say(r.life, message{Kind: "beat"}); topology.Sleep(r.life, beatEvery); {
			_ = r.say(r.life, message{Kind: "beat"}) // A lost one only shortens the lease.
		}
	})
	_ = r.sign(r.life, beatEvery) // A sync tries again.
	r.routines.Go(func() {
		for topology.Sleep(r.life, beatEvery) {
			_ = r.sign(r.life, beatEvery)
		}
	})
	return r.await(ctx, func() bool { return r.joined })
}

// notAlone takes back what was granted beyond the beats that have come back.
func (r *Roster) notAlone() {
	r.good = r.lease
	if r.until.Load() != 0 {
		r.until.Store(int64(r.good))
	}
	r.noteGap()
}

// Close tells the others not to wait for this instance.
func (r *Roster) Close() error {
	r.mu.Lock()
	r.stop()
	r.lapse()
	r.mu.Unlock()
	r.routines.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	brief, cancelBrief := context.WithTimeout(ctx, time.Second/2)
	defer cancelBrief()
	// Without these two, the others wait for a lease. The name goes first, so that none finds it after the farewell.
	_, _, _ = r.witness(brief, "", Lease)
	_ = r.say(ctx, message{Kind: "bye"})
	return nil
}

func (r *Roster) say(ctx context.Context, m message) error {
	m.Version, m.Instance, m.Boot, m.Sent = 1, r.Name, r.boot, int64(r.now())
	return Topic.Publish(ctx, r.runtime, topology.Record[message]{Value: m})
}

func (r *Roster) hear(record topology.Record[message], err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.moved)
	r.moved, r.next = make(chan struct{}), record.Offset+1
	switch m := record.Value; {
	case err != nil || m.Version != 1 || m.Instance == r.Name && m.Boot != r.boot:
	case m.Kind == "ask" || m.Kind == "answer":
		r.converse(m)
	case m.Boot == r.boot:
		r.renew(time.Duration(m.Sent))
	case m.Kind == "bye":
		delete(r.peers, m.Instance)
		delete(r.signers, m.Instance)
	default:
		r.peers[m.Instance] = peer{m.Boot, r.now()}
		r.notAlone()
	}
}

// renew takes a beat of this instance's that has come back.
func (r *Roster) renew(sent time.Duration) {
	r.noteGap()
	r.joined, r.lease = true, sent+Lease
	r.extend(r.lease)
	maps.DeleteFunc(r.peers, func(_ string, p peer) bool { return p.heard+Lease < sent })
	if r.until.Load() == 0 {
		topology.Notify(r.Lapsed)
	}
}

func (r *Roster) extend(until time.Duration) {
	r.good = max(r.good, until)
	if r.until.Load() != 0 {
		r.until.Store(int64(r.good))
	}
}

func (r *Roster) noteGap() {
	if r.now() > r.good {
		r.lapse()
	}
}

func (r *Roster) lapse() {
	r.term.Add(1)
	r.until.Store(0)
}

// Lapse makes the instance unready until it has caught up again.
func (r *Roster) Lapse() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lapse()
}

// Ready reports whether this instance shows all that any sync has covered.
func (r *Roster) Ready() bool { return int64(r.now()) < r.until.Load() }

// Term counts from 1, and rises whenever the instance lapses.
func (r *Roster) Term() int64 { return r.term.Load() }

// CatchUp runs a sync of this instance, and makes it ready if it held its lease throughout.
func (r *Roster) CatchUp(sync func() error) error {
	r.mu.Lock()
	r.noteGap()
	term := r.Term()
	r.mu.Unlock()
	if err := sync(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteGap()
	if r.Term() == term {
		r.until.Store(int64(r.good))
	}
	return nil
}

// Peers returns the names of the other instances, in order.
func (r *Roster) Peers() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.peers))
}

// Leads reports whether this instance should do what one does for all. Two may think so for a moment.
func (r *Roster) Leads() bool {
	peers := r.Peers()
	return len(peers) == 0 || r.Name < peers[0]
}

// await waits for a condition, which it checks under the lock.
func (r *Roster) await(ctx context.Context, done func() bool) error {
	for {
		r.mu.Lock()
		ok, moved := done(), r.moved
		r.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-moved:
		case <-time.After(beatEvery):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.life.Done():
			return context.Cause(r.life)
		}
	}
}
