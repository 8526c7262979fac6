// Package ingest owns the way from the public inbox to the log, and from the log to the streams that the other
// processors read.
package ingest

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/pace"
	"github.com/freshetfeed/freshet/topology"
)

// Inbox is the public topic, <namespace>.events: JSON from POST /events or from any Kafka client.
//
// It has one partition, so that "received first" has one answer whatever keys and partitioners the writers use. Only
// parsing happens there; everything after it is spread over all partitions.
var Inbox = topology.NewStream("events", topology.Bytes, topology.Foreign(), topology.Partitions(1))

// ReceivedHeader gives a record's time of receipt in microseconds, finer than its Kafka timestamp can.
const ReceivedHeader = "freshet-received"

// IdempotencyHeader holds the number of events before this record in its request, a space, and the request's key. They
// stand in for the record's offset and time when ids are derived, so that a request that is sent again changes nothing.
const IdempotencyHeader = "freshet-idempotency"

// ParserName is the name of the processor that reads the inbox.
const ParserName = "ingest"

// accepted holds valid events by activity id, with their repeats.
var accepted = topology.NewStream("accepted", codecs.EventCodec)

// Parser parses and validates the inbox, and fixes each event's id and time. Both follow from the record alone, so
// reading it again gives the same event.
// It begins at the offset that first gives: what comes before, or has expired, is in the log.
func Parser(first func() int64, pacer *pace.Pacer) topology.Group {
	return topology.Processor(ParserName,
		topology.LiveOnly(), topology.FromOffset(func(int32) int64 { return first() }),
		topology.Output(accepted), topology.Output(slow), topology.Persist(Progress), topology.Persist(Waiting),
		topology.Input(Inbox, func(ctx *topology.Context, _ string, data []byte) error {
			received := codecs.TimeOf(ctx.Timestamp())
			if micros, err := strconv.ParseInt(string(ctx.Header(ReceivedHeader)), 10, 64); err == nil {
				received = codecs.Time(micros)
				ctx.SetHeader(ReceivedHeader, nil)
			}
			noteParsed(ctx)
			if ctx.Header(MirroredHeader) != nil {
				return acceptMirrored(ctx, data, received)
			}
			count, origin, keyed := strings.Cut(string(ctx.Header(IdempotencyHeader)), " ")
			before, _ := strconv.Atoi(count)
			ctx.SetHeader(IdempotencyHeader, nil)
			if !keyed {
				origin = fmt.Sprint(received, ctx.Offset())
			}
			lane := string(ctx.Header(LaneHeader))
			ctx.SetHeader(LaneHeader, nil)
			if lane == "" {
				pacer.Overtake()
			}
			return topology.Permanent(codecs.ParseBatch(data, received, func(index int, e codecs.Event, _ []byte) {
				e.Accept(received+codecs.Time(index), ctx.Offset(), func() string {
					return e.DeriveID(fmt.Sprint(origin, " ", before+index))
				})
				accept(ctx, &e, lane == "bulk" || lane == "" && e.Verb == codecs.View, pacer)
			}))
		}),
		topology.Feedback(admitted, func(ctx *topology.Context, id, _ string) error {
			Waiting.Delete(ctx, id)
			return nil
		}),
	)
}
