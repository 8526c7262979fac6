package ingest

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// MirroredHeader marks a record of the inbox that is one event of another region's log, in binary form. The event keeps
// the id, the time and the place in the order of receipt that it got there.
const MirroredHeader = "freshet-mirrored"

// Overturned holds, without its text, each event that took its id from one that the log had stored. What was derived
// from the loser is wrong until it is derived again.
var Overturned = topology.NewTable("overturned", codecs.EventCodec)

// Lost reports whether an event that was in the log has been replaced, by a view of [Overturned].
func Lost(overturned *topology.View[codecs.Event], e *codecs.Event) (bool, error) {
	winner, found, err := overturned.Find(e.ActivityID)
	return found && (e.ReceivedAt != winner.ReceivedAt || e.Mirrored.Region != winner.Mirrored.Region), err
}

// ReadAll yields every event of the log, without those that have been replaced. An event that has been redacted can come
// twice, the second time without its text.
func ReadAll(ctx context.Context, host topology.Host) iter.Seq2[topology.Record[codecs.Event], error] {
	overturned, _ := Overturned.View(host) // Only a region serves it.
	return func(yield func(topology.Record[codecs.Event], error) bool) {
		// In this order, an event that is redacted meanwhile is in at least one of the two.
		for _, stream := range []*topology.Stream[codecs.Event]{Activities, Redacted.Changes()} {
			for r, err := range stream.Read(ctx, host) {
				skip := r.Deleted
				if err == nil && !skip && overturned != nil {
					skip, err = Lost(overturned, &r.Value)
				}
				if (err != nil || !skip) && !yield(r, err) {
					return
				}
			}
		}
	}
}

func acceptMirrored(ctx *topology.Context, data []byte, arrived codecs.Time) error {
	e, err := codecs.EventCodec.Parse(data)
	if err == nil && e.Mirrored.Region == "" {
		err = errors.New("it names no region")
	}
	if err != nil {
		return topology.Permanent(fmt.Errorf("decode a mirrored event: %w", err))
	}
	ctx.SetHeader(MirroredHeader, nil)
	e.Mirrored.At, e.Mirrored.Offset = arrived, ctx.Offset()
	accept(ctx, &e, false, nil) // It was paced on its way to the inbox.
	return nil
}

// overturns reports whether an event must replace one that another region received later. An event that both received
// must too, if its receipt matters: that dates an event without publishAt, and decides between posts with one objectId.
func overturns(e, first codecs.Event) bool {
	return e.Mirrored.Region != first.Mirrored.Region && e.Precedes(first) &&
		(!repeats(e, first) || e.PublishAt != first.PublishAt || e.Verb == codecs.Post)
}

func overturn(ctx *topology.Context, e, loser codecs.Event) {
	id := e.ActivityID
	switch same := repeats(e, loser); {
	case same && redacted(loser):
		e = e.WithoutText()
	case !same && loser.Mirrored.Region == "":
		accepted.Reject(ctx, id, loser, taken(e))
	}
	if redacted(e) {
		Log.Delete(ctx, id)
	} else {
		Redacted.Delete(ctx, id)
	}
	write(ctx, e)
	Overturned.Set(ctx, id, e.WithoutText())
}
