package task

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
)

// AuditWindow is the stretch of Kafka timestamps that the audit sums up as one.
const AuditWindow = 5 * time.Minute

// OutsideHeader marks a record that was published into a derived stream. No task has entered it in a ledger.
const OutsideHeader = "freshet-outside"

// Checksum sums up a set of records, whatever their order. A record's id is a hash of its key and value.
type Checksum struct {
	Count int64  `json:"count"`
	XOR   uint64 `json:"xor,string"`
}

// Add adds the records of another checksum.
func (c *Checksum) Add(other Checksum) {
	c.Count += other.Count
	c.XOR ^= other.XOR
}

func checksumOf(key, value []byte) Checksum {
	return Checksum{1, xxhash.Sum64(key)*0x9e3779b97f4a7c15 + xxhash.Sum64(value)}
}

// WindowOf returns the number of the audit window that a time lies in.
func WindowOf(at time.Time) int64 { return at.Unix() / int64(AuditWindow/time.Second) }

// LedgerEntry is what a task has emitted to one topic, or consumed from it, in one window.
type LedgerEntry struct {
	Topic    string   `json:"e"` // the topic's audit name
	Window   int64    `json:"w"`
	Consumed bool     `json:"c,omitempty"`
	Checksum Checksum `json:"t"`
}

// LedgerEntries has at most one entry for each topic, window and direction.
type LedgerEntries []LedgerEntry

// Add adds an entry to the one of the same topic, window and direction, or appends it.
func (l *LedgerEntries) Add(more LedgerEntry) {
	for i := len(*l) - 1; i >= 0; i-- {
		if old := &(*l)[i]; old.Window == more.Window && old.Consumed == more.Consumed && old.Topic == more.Topic {
			old.Checksum.Add(more.Checksum)
			return
		}
	}
	*l = append(*l, more)
}

// Ledger is a task's account of the present window. It is kept in the metadata of the task's offsets, so it commits with
// them at no further cost. Entries of past windows move to a page, which the same commit writes to the audit stream.
type Ledger struct {
	// Partial is the last window that the task may have seen only a part of, because it began in the middle.
	Partial int64 `json:"blind,omitempty"`
	// Last is the id of its last page.
	Last uint64        `json:"last,omitempty,string"`
	Open LedgerEntries `json:"open,omitempty"`
}

// LedgerPage is a record of the audit stream. Without a transaction, a commit that fails may leave one behind, and a former
// owner may write one even after its successor has. So a page counts only if the committed ledger leads to it.
type LedgerPage struct {
	Version int           `json:"version"`
	ID      uint64        `json:"id,string"`
	Before  uint64        `json:"before,string"`
	Entries LedgerEntries `json:"lines"`
}

// All returns a ledger's entries, as far back as some pages reach.
func (l *Ledger) All(byID map[uint64]LedgerPage) LedgerEntries {
	all := slices.Clone(l.Open)
	for p, found := byID[l.Last]; found; p, found = byID[p.Before] {
		all = append(all, p.Entries...)
	}
	return all
}

// maxOpenEntries keeps a ledger within the 4,096 bytes that a broker allows an offset's metadata.
const maxOpenEntries = 20

// noteConsumed enters a record in the open epoch. The caller holds the outbox's lock.
func (t *Task) noteConsumed(from *graph.Source, m *graph.Message) {
	if from.AuditName == "" || len(m.Headers) > 0 && slices.ContainsFunc(m.Headers, isOutside) {
		return
	}
	if window := WindowOf(m.Timestamp); window >= t.horizon {
		t.outbox.open.consumed.Add(LedgerEntry{from.AuditName, window, true, checksumOf(m.Key, m.Value)})
	}
}

// enterInLedger moves a sealed epoch's records into its task's ledger. They are written with the timestamp at.
func (e *Epoch) enterInLedger(at time.Time) {
	t, window := e.task, WindowOf(at)
	ledger := &t.ledger
	emitted := func(topic string, records []broker.Record) {
		if topic == "" || len(records) == 0 {
			return
		}
		sum := LedgerEntry{Topic: topic, Window: window}
		for _, r := range records {
			sum.Checksum.Add(checksumOf(r.Key, r.Value))
		}
		ledger.Open.Add(sum)
	}
	for _, to := range t.Plan.Routes {
		for _, records := range e.outputs[to.Slot:][:to.Partitions] {
			emitted(to.AuditName, records)
		}
	}
	emitted(t.Plan.AuditName, e.records)
	for _, l := range e.consumed {
		ledger.Open.Add(l)
	}
	if e.partial {
		ledger.Partial = window
	}
	if len(ledger.Open) > maxOpenEntries || slices.ContainsFunc(ledger.Open, func(l LedgerEntry) bool { return l.Window < window }) {
		full := LedgerPage{1, rand.Uint64() | 1, ledger.Last, ledger.Open}
		text, _ := json.Marshal(full)
		e.outputs[t.Plan.Audit.Slot] = append(e.outputs[t.Plan.Audit.Slot], broker.Record{Key: []byte(t.Plan.Name), Value: text})
		ledger.Last, ledger.Open = full.ID, nil
	}
	if ledger.Partial != 0 || ledger.Last != 0 || len(ledger.Open) > 0 {
		e.progress[0].Ledger = ledger
	}
}
