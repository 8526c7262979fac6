package graph

import (
	"context"
	"time"

	"github.com/IBM/sarama"
)

// Group declares a processor or a sink. The options of package topology fill it in, and say what each field means.
type Group struct {
	Name    string
	Sink    bool
	Inputs  []*Input
	Outputs []*Stream
	Tables  []*Table
	Joins   []*Table
	Lookups []*Table
	Timers  []TimerHandler
	Once    []TimerID
	After   []string // the groups that it waits for before each batch

	Delivery         Semantics
	Start            StartAt
	FirstOffset      func(partition int32) int64
	SourceOfTruth    bool
	LiveOnly         bool
	Background       bool
	Relaxed          bool
	OpenStore        func(ctx context.Context, lineage string) (string, error)
	ReportWritten    map[string]func(partition int32, offset int64) // by stream
	BeforeDeadLetter func(ctx context.Context) error
	Timeout          time.Duration
	IdleAfter        time.Duration
	MaxRecords       int
	MaxBytes         int

	Mistakes []string // found while the options were applied
}

// Call is the *task.Call of a running handler. This package only passes it on, and cannot name its type, since package
// task imports this one.
type Call any

// Message is a record that was read from Kafka.
type Message = sarama.ConsumerMessage

// Input is a stream that a group reads, with the function that takes its records: Handle in a processor, Write in a sink.
type Input struct {
	Stream   *Stream
	Feedback bool
	Handle   func(call Call, data []byte) error
	Write    func(ctx context.Context, space Keyspace, batch []*Message) error
}

// Persist adds a table to those that the group keeps, unless it is there.
func (g *Group) Persist(table *Table) {
	for _, kept := range g.Tables {
		if kept == table {
			return
		}
	}
	g.Tables = append(g.Tables, table)
}

// OnlyLive reports whether the group must not run in a generation on standby.
func (g *Group) OnlyLive() bool { return g.LiveOnly || g.SourceOfTruth || g.Start == Now }

// Semantics says how often a record takes effect when something fails.
type Semantics int

// These have the values and meanings of the constants in package topology.
const (
	ExactlyOnce Semantics = iota
	AtLeastOnce
	AtMostOnce
)

func (s Semantics) String() string {
	return [...]string{"exactly once", "at least once", "at most once"}[s]
}

// StartAt says where a group begins in an input that it has not read before.
type StartAt int

// These have the values and meanings of the constants in package topology.
const (
	Beginning StartAt = iota
	Oldest
	Now
)

// Domain is the clock that a timer follows.
type Domain int

// These have the values and meanings of the constants in package topology.
const (
	ProcessingTime Domain = iota
	EventTime
)

// TimerID names a kind of timer.
type TimerID struct {
	Name   string
	Domain Domain
}

// TimerHandler is what a processor does when a timer fires.
type TimerHandler struct {
	TimerID
	Fire func(call Call, key string) error
}
