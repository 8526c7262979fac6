package topology

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

const (
	// AuditWindow is the stretch of Kafka timestamps that the audit sums up as one.
	AuditWindow = 5 * time.Minute
	// AuditHorizon is how far back the audit looks.
	AuditHorizon = 6 * time.Hour
)

// outsideHeader marks a record that was published into a derived stream. No task has entered it in a ledger.
const outsideHeader = "freshet-outside"

// Tally sums up a set of records, whatever their order. A record's id is a hash of its key and value.
type Tally struct {
	Count int64  `json:"count"`
	XOR   uint64 `json:"xor,string"`
}

func (t *Tally) add(other Tally) { t.Count, t.XOR = t.Count+other.Count, t.XOR^other.XOR }

func tallyOf(key, value []byte) Tally {
	return Tally{1, xxhash.Sum64(key)*0x9e3779b97f4a7c15 + xxhash.Sum64(value)}
}

func windowOf(at time.Time) int64 { return at.Unix() / int64(AuditWindow/time.Second) }

// line is what a task has emitted to one topic, or consumed from it, in one window.
type line struct {
	Edge     string `json:"e"` // see source.edge
	Window   int64  `json:"w"`
	Consumed bool   `json:"c,omitempty"`
	Tally    Tally  `json:"t"`
}

type lines []line

func (l *lines) add(more line) {
	for i := len(*l) - 1; i >= 0; i-- {
		if old := &(*l)[i]; old.Window == more.Window && old.Consumed == more.Consumed && old.Edge == more.Edge {
			old.Tally.add(more.Tally)
			return
		}
	}
	*l = append(*l, more)
}

// ledger is a task's account of the present window. It travels in the metadata of the task's offsets, so it commits with
// them at no further cost. Lines of past windows move to a page, which the same commit writes to the audit stream.
type ledger struct {
	// Blind is the last window that the task may have seen only a part of, because it began in the middle.
	Blind int64 `json:"blind,omitempty"`
	// Last is the id of its last page.
	Last uint64 `json:"last,omitempty,string"`
	Open lines  `json:"open,omitempty"`
}

// page is a record of the audit stream. Without a transaction, a commit that fails may leave one behind, and a former
// owner may write one even after its successor has. So a page counts only if the committed ledger leads to it.
type page struct {
	Version int    `json:"version"`
	ID      uint64 `json:"id,string"`
	Before  uint64 `json:"before,string"`
	Lines   lines  `json:"lines"`
}

// all returns a ledger's lines, as far back as some pages reach.
func (l *ledger) all(byID map[uint64]page) lines {
	all := slices.Clone(l.Open)
	for p, found := byID[l.Last]; found; p, found = byID[p.Before] {
		all = append(all, p.Lines...)
	}
	return all
}

var pages = NewStream("audit-ledger", JSON[page](), Partitions(1), Retention(8*AuditHorizon))

// maxOpenLines keeps a ledger within the 4,096 bytes that a broker allows an offset's metadata.
const maxOpenLines = 20

// noteConsumed enters a record in the open epoch. The caller holds the outbox's lock.
func (t *task) noteConsumed(from *source, m *message) {
	if from.edge == "" || len(m.Headers) > 0 && slices.ContainsFunc(m.Headers, isOutside) {
		return
	}
	if window := windowOf(m.Timestamp); window >= t.horizon {
		t.outbox.open.consumed.add(line{from.edge, window, true, tallyOf(m.Key, m.Value)})
	}
}

// account moves a sealed epoch's records into its task's ledger. They are written with the timestamp at.
func (e *epoch) account(at time.Time) {
	t, window := e.task, windowOf(at)
	book := &t.ledger
	emitted := func(edge string, records []broker.Record) {
		if edge == "" || len(records) == 0 {
			return
		}
		sum := line{Edge: edge, Window: window}
		for _, r := range records {
			sum.Tally.add(tallyOf(r.Key, r.Value))
		}
		book.Open.add(sum)
	}
	for _, to := range t.plan.routes {
		for _, records := range e.outputs[to.slot:][:to.partitions] {
			emitted(to.edge, records)
		}
	}
	emitted(t.plan.edge, e.records)
	for _, l := range e.consumed {
		book.Open.add(l)
	}
	if e.blind {
		book.Blind = window
	}
	if len(book.Open) > maxOpenLines || slices.ContainsFunc(book.Open, func(l line) bool { return l.Window < window }) {
		full := page{1, rand.Uint64() | 1, book.Last, book.Open}
		text, _ := json.Marshal(full)
		e.outputs[t.plan.audit.slot] = append(e.outputs[t.plan.audit.slot], broker.Record{Key: []byte(t.plan.name), Value: text})
		book.Last, book.Open = full.ID, nil
	}
	if book.Blind != 0 || book.Last != 0 || len(book.Open) > 0 {
		e.progress[0].ledger = book
	}
}

// markEdges names the topics that go in ledgers. A writer notes a topic even while nobody reads it, as a later group may.
func (l *layout) markEdges() {
	for _, p := range l.plans {
		p.edge = p.name + "-table"
		for i, s := range p.outputs {
			if !s.external {
				p.routes[i].edge = s.name
			}
		}
		for _, from := range p.sources {
			s := from.inputs[0].stream
			if s.external || p.delivery == AtMostOnce || slices.ContainsFunc(l.writers(s), func(g *groupDef) bool { return g.delivery != ExactlyOnce }) {
				continue
			}
			if from.edge = s.name; s.table != nil {
				from.edge = l.keeper(s.table).name + "-table"
			}
		}
	}
}
