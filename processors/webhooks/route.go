package webhooks

import (
	"iter"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

var (
	// Candidates holds the events that some webhook may be due, keyed by their subject.
	Candidates = topology.NewStream("webhook-candidates", codecs.EventCodec)
	// engagement holds candidates that need their post to have arrived, keyed by its id.
	engagement = topology.NewStream("webhook-engagement", codecs.EventCodec)

	beforePost = newWaitingRoom("webhook-before-post")
)

// subject is the key that an event shares with its edits, deletes and withdrawals.
func subject(e *codecs.Event) string {
	if e.Verb == codecs.Comment {
		return subjectOfComment(e.ActivityID, e.ActorID, e.IsOld())
	}
	return subjectKey(e.ObjectID, e.ActorID, e.Verb.Base())
}

// subjectOfComment gives a comment from [codecs.BeforeObjectTypes] a post's key, under which its audience is stored.
func subjectOfComment(id, author string, old bool) string {
	if old {
		return subjectKey(id, author, codecs.Post)
	}
	return subjectKey(id, author, codecs.Comment)
}

// subjectOfChange is [subject] for the item that an edit or a delete has acted on.
func subjectOfChange(change *posts.Change) string {
	switch {
	case change.Verb.Moderates():
		return subject(&change.Event)
	case change.ObjectType == codecs.ShareObject:
		return subjectKey(change.PostID, change.Author, codecs.Share)
	case change.ObjectType == codecs.CommentObject:
		return subjectOfComment(change.ObjectID, change.Author, change.OldItem)
	}
	return subjectKey(change.ObjectID, change.Author, codecs.Post)
}

func subjectKey(id, actor string, kind codecs.Verb) string {
	return codecs.Pair(codecs.Pair(id, actor), string(kind))
}

// router drops what no webhook can be due, which is everything while there is none. It takes changes from the processor
// that applies them, so one that is refused goes nowhere.
func router(shared *sharedIndex, courier Courier) topology.Group {
	mayBeDue := func(ctx *topology.Context, e *codecs.Event) (bool, error) {
		// A new generation would otherwise read the log before it knows the subscriptions again.
		if err := courier.Ready(ctx.Context); err != nil {
			return false, err
		}
		index := shared.get(ctx)
		return e.ActivityID != "" && e.PublishAt >= index.earliest && (isSequel(e.Verb) || len(index.Match(e)) > 0), nil
	}
	return topology.Processor("webhook-route",
		lookUpSubscriptions(), topology.Output(Candidates), topology.Output(engagement),
		topology.Input(ingest.Activities, func(ctx *topology.Context, _ string, e codecs.Event) error {
			due, err := mayBeDue(ctx, &e)
			switch {
			case !due || e.Verb.Changes():
			case needsPost(&e):
				engagement.Emit(ctx, e.ObjectID, e)
			default:
				Candidates.Emit(ctx, subject(&e), e)
			}
			return err
		}),
		topology.Input(posts.Applied, func(ctx *topology.Context, _ string, change posts.Change) error {
			due, err := mayBeDue(ctx, &change.Event)
			if due {
				Candidates.Emit(ctx, subjectOfChange(&change), change.Event)
			}
			return err
		}),
	)
}

// needsPost reports whether it depends on a post who may be told of an event.
func needsPost(e *codecs.Event) bool {
	if e.Verb.Custom() {
		return e.ObjectType == codecs.PostObject && e.ObjectID != ""
	}
	return e.Verb == codecs.Like || e.Verb == codecs.Share || e.Verb == codecs.Comment || e.Verb == codecs.View
}

// waiter holds engagement back until its post has arrived: only then is it known whether it is public.
func waiter() topology.Group {
	return topology.Processor("webhook-wait",
		topology.Lookup(posts.Posts), beforePost.persist(), topology.Output(Candidates),
		topology.Input(engagement, func(ctx *topology.Context, post string, e codecs.Event) error {
			if posts.Posts.Has(ctx, post) {
				Candidates.Emit(ctx, subject(&e), e)
			} else {
				beforePost.hold(ctx, post, e)
			}
			return nil
		}),
		topology.Input(posts.Posts.Changes(), func(ctx *topology.Context, post string, _ posts.Post) error {
			for e := range beforePost.release(ctx, post) {
				Candidates.Emit(ctx, subject(&e), e)
			}
			return nil
		}),
	)
}

// maxWait is how long an event waits for what it names. It also bounds how long its text stays here.
const maxWait = 14 * 24 * time.Hour

// waitingRoom holds events under the key of something that has not arrived.
type waitingRoom struct {
	events *topology.Table[codecs.Event]
	keys   *topology.Table[string] // spares all other keys a scan
}

func newWaitingRoom(name string) waitingRoom {
	return waitingRoom{topology.NewTable(name, codecs.EventCodec, topology.TTL(maxWait)), topology.NewTable(name+"-keys", topology.String, topology.TTL(maxWait))}
}

func (w waitingRoom) persist() topology.Option {
	return topology.Options(topology.Persist(w.events), topology.Persist(w.keys))
}

func (w waitingRoom) hold(ctx *topology.Context, key string, e codecs.Event) {
	w.events.Set(ctx, codecs.Pair(key, e.ActivityID), e)
	w.keys.Set(ctx, key, "")
}

func (w waitingRoom) release(ctx *topology.Context, key string) iter.Seq[codecs.Event] {
	return func(yield func(codecs.Event) bool) {
		if !w.keys.Has(ctx, key) {
			return
		}
		w.keys.Delete(ctx, key)
		for held, e := range w.events.Scan(ctx, codecs.Pair(key, "")) {
			w.events.Delete(ctx, held)
			if !yield(e) {
				return
			}
		}
	}
}
