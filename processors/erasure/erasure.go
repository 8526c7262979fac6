// Package erasure owns what must go when an account is erased, or deletes something: it keeps a list of what each
// account has done, and takes those things back, in the tables and in the log.
package erasure

import (
	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

// Name is the processor's name.
const Name = "erasure"

var (
	// Gone has a key for each account and each item whose text must go. See [Scopes].
	Gone = topology.NewTable("gone", topology.String)

	// traces holds what has not been taken back, under its [trace.key].
	traces = topology.NewTable(Name, codecs.Binary[trace]())
	purge  = topology.NewSweep("purge")
)

// Scopes returns the keys of [Gone] that can cover an event: its actor's, and those of the actor's items that it may create
// or change.
func Scopes(e *codecs.Event) []string {
	scopes := []string{accountScope(e.ActorID)}
	if kind, id := e.Creates(); kind != "" {
		return append(scopes, itemScope(e.ActorID, id, kind))
	}
	if e.Verb.Changes() {
		for _, kind := range e.Verb.ObjectTypes() {
			scopes = append(scopes, itemScope(e.ActorID, e.ObjectID, kind))
		}
	}
	return scopes
}

func accountScope(account string) string { return codecs.Pair(account, "") }

// idPrefix begins the keys of the traces of an account's items with one id, and of their changes.
func idPrefix(author, id string) string { return accountScope(author) + codecs.Pair(id, "") }

func itemScope(author, id string, kind codecs.ObjectType) string {
	return idPrefix(author, id) + codecs.Pair(string(kind), "")
}

// trace is enough of an event to take it back.
type trace struct {
	activityID, actorID, itemID string
	verb                        codecs.Verb
	hasText                     bool
	// changed is the kind of item that a change has acted on, once that is known. actorID is then the item's author.
	changed codecs.ObjectType
}

func (t *trace) Wire(w *codecs.Wire) {
	version := w.Version(2)
	codecs.Text(w, &t.activityID)
	codecs.Text(w, &t.actorID)
	codecs.Text(w, &t.itemID)
	codecs.Text(w, &t.verb)
	codecs.Bool(w, &t.hasText)
	if version >= 2 {
		codecs.Text(w, &t.changed)
	}
}

// kind returns the kind of item whose deletion takes the event back, if there is one.
func (t *trace) kind() codecs.ObjectType {
	if t.verb == codecs.Post || t.verb == codecs.Comment {
		return codecs.ObjectType(t.verb)
	}
	return t.changed
}

func (t *trace) key() string {
	if t.kind() == "" {
		return idPrefix(t.actorID, "") + t.activityID
	}
	return idPrefix(t.actorID, t.itemID) + codecs.Pair(t.activityID, string(t.changed))
}

// undoing maps each verb that leaves something in a table to the verb that removes it.
var undoing = map[codecs.Verb]codecs.Verb{
	codecs.Post: codecs.Delete, codecs.Comment: codecs.Delete,
	codecs.Like: codecs.Unlike, codecs.Share: codecs.Unshare, codecs.Unshare: codecs.Unshare,
}

// Group returns the processor.
func Group() topology.Group {
	return topology.Processor(Name, topology.Relaxed(),
		topology.Persist(Gone), topology.Persist(traces),
		topology.Output(ingest.ByPost), topology.Output(ingest.Redactions),
		topology.Input(ingest.ByActor, handleEvent),
		topology.Feedback(posts.Applied, handleChange),
		topology.OnSweep(purge, traces, func(ctx *topology.Context, key string, t trace) {
			if takeBack(ctx, t) {
				traces.Delete(ctx, key)
			}
		}),
	)
}

func handleEvent(ctx *topology.Context, account string, e codecs.Event) error {
	if e.Verb == codecs.Erase && !Gone.Has(ctx, accountScope(account)) {
		Gone.Set(ctx, accountScope(account), "")
		purge.Start(ctx, accountScope(account))
	}
	keep(ctx, trace{activityID: e.ActivityID, actorID: account, itemID: e.ItemID(), verb: e.Verb, hasText: e.HasText()})
	return nil
}

func handleChange(ctx *topology.Context, author string, change posts.Change) error {
	scope := itemScope(author, change.ObjectID, change.ObjectType)
	if change.Verb == codecs.Delete && !Gone.Has(ctx, scope) {
		Gone.Set(ctx, scope, "")
		purge.Start(ctx, idPrefix(author, change.ObjectID))
		if change.ObjectType == codecs.ShareObject { // Its trace is not under its id, but that id is its event's.
			ingest.Redactions.Emit(ctx, change.ObjectID, "")
		}
	}
	if change.HasText() && !change.Verb.Moderates() {
		keep(ctx, trace{change.ActivityID, author, change.ObjectID, change.Verb, true, change.ObjectType})
	}
	return nil
}

// keep stores a trace, unless its event must be taken back at once.
func keep(ctx *topology.Context, t trace) {
	if !takeBack(ctx, t) {
		traces.Set(ctx, t.key(), t)
	}
}

// takeBack takes an event back if its account is erased or its item deleted, and reports whether it has.
func takeBack(ctx *topology.Context, t trace) bool {
	erased := Gone.Has(ctx, accountScope(t.actorID))
	deleted := t.kind() != "" && Gone.Has(ctx, itemScope(t.actorID, t.itemID, t.kind()))
	if !erased && !deleted {
		return false
	}
	if t.hasText {
		ingest.Redactions.Emit(ctx, t.activityID, "")
	}
	// After a delete, the tables have the delete itself to go by.
	if verb, leavesState := undoing[t.verb]; leavesState && erased {
		ingest.ByPost.Emit(ctx, t.itemID, codecs.Event{ActorID: t.actorID, Verb: verb, ObjectID: t.itemID, PublishAt: codecs.Final})
	}
	return true
}
