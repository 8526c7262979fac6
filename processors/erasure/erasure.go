// Package erasure owns what must go when an account is erased, or deletes something: it keeps a list of what each
// account has done, and takes those things back, in the tables and in the log.
package erasure

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
)

var (
	// Gone has a key for each scope whose text must go. See [Scopes].
	Gone = topology.NewTable("gone", topology.String)

	// traces holds what has not been taken back, under the event's narrower scope and its id.
	traces = topology.NewTable("erasure", codecs.Binary[trace]())
	purge  = topology.NewSweep("purge")
)

// Scopes returns the two key prefixes that cover an event: all of its actor's, which an erasure takes back, and its
// actor's post or comment of one id with the edits of it, which a delete takes back.
func Scopes(e *codecs.Event) (account, item string) {
	account = codecs.Pair(e.ActorID, "")
	switch e.Verb {
	case codecs.Post, codecs.Comment, codecs.Edit, codecs.Delete:
		return account, account + codecs.Pair(e.ItemID(), "")
	}
	return account, account + codecs.Pair("", "")
}

// trace is enough of an event to take it back.
type trace struct {
	activityID, actorID, itemID string
	verb                        codecs.Verb
	hasText                     bool
}

func (t *trace) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Text(w, &t.activityID)
	codecs.Text(w, &t.actorID)
	codecs.Text(w, &t.itemID)
	codecs.Text(w, &t.verb)
	codecs.Bool(w, &t.hasText)
}

// undoing maps each verb that leaves something in a table to the verb that removes it.
var undoing = map[codecs.Verb]codecs.Verb{
	codecs.Post: codecs.Delete, codecs.Comment: codecs.Delete, codecs.Edit: codecs.Delete,
	codecs.Like: codecs.Unlike, codecs.Share: codecs.Unshare, codecs.Unshare: codecs.Unshare,
}

// Group returns the processor.
func Group() topology.Group {
	return topology.Processor("erasure", topology.Relaxed(),
		topology.Persist(Gone), topology.Persist(traces),
		topology.Output(ingest.ByPost), topology.Output(ingest.Redactions),
		topology.Input(ingest.ByActor, func(ctx *topology.Context, _ string, e codecs.Event) error {
			account, item := Scopes(&e)
			if scope, final := map[codecs.Verb]string{codecs.Erase: account, codecs.Delete: item}[e.Verb]; final && !Gone.Has(ctx, scope) {
				Gone.Set(ctx, scope, "")
				purge.Start(ctx, scope)
			}
			if t := (trace{e.ActivityID, e.ActorID, e.ItemID(), e.Verb, e.HasText()}); Gone.Has(ctx, account) || Gone.Has(ctx, item) {
				takeBack(ctx, t)
			} else {
				traces.Set(ctx, item+e.ActivityID, t)
			}
			return nil
		}),
		topology.OnSweep(purge, traces, func(ctx *topology.Context, key string, t trace) {
			traces.Delete(ctx, key)
			takeBack(ctx, t)
		}),
	)
}

func takeBack(ctx *topology.Context, t trace) {
	if t.hasText {
		ingest.Redactions.Emit(ctx, t.activityID, "")
	}
	// After a delete, the tables have the delete itself to go by.
	if verb, leavesState := undoing[t.verb]; leavesState && Gone.Has(ctx, codecs.Pair(t.actorID, "")) {
		ingest.ByPost.Emit(ctx, t.itemID, codecs.Event{ActorID: t.actorID, Verb: verb, ObjectID: t.itemID, PublishAt: codecs.Final})
	}
}
