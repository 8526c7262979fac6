package views

import (
	"context"
	"iter"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/processors/posts"
)

// Export yields the events that were accepted before the call, and maybe some later ones, such that importing them in
// any order gives the same feeds. With an actor it yields only that account's. The text of what is deleted or erased is
// left out, whether or not the log has lost it yet; until then such an event comes twice.
func (f *Feeds) Export(ctx context.Context, actor string) iter.Seq2[codecs.Event, error] {
	return func(yield func(codecs.Event, error) bool) {
		err := checkOptionalID("actorId", actor)
		if err == nil {
			err = f.Sync(ctx)
		}
		if err != nil {
			yield(codecs.Event{}, err)
			return
		}
		for r, err := range ingest.ReadAll(ctx, f.host) {
			var events []codecs.Event
			if err == nil && (actor == "" || r.Value.ActorID == actor) {
				events, err = f.exported(r.Value)
			}
			if err != nil {
				yield(codecs.Event{}, err)
				return
			}
			for _, e := range events {
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

// oneLine takes the line breaks out of JSON, where they can only be white space.
var oneLine = strings.NewReplacer("\n", " ", "\r", " ")

// exported returns what stands for a logged event in an export. An import would not know the order of receipt, so what
// that order has decided is spelt out: a post that lost its id to another is left out, and a change gets its objectType.
func (f *Feeds) exported(e codecs.Event) ([]codecs.Event, error) {
	e.Meta = oneLine.Replace(e.Meta)
	status, err := f.statuses.Get(e.ActorID)
	if err != nil {
		return nil, err
	} else if status.Erased {
		e = e.WithoutText()
	}
	if e.Verb.Changes() {
		return f.exportedChange(e)
	}
	kind, id := e.Creates()
	if kind == "" {
		return []codecs.Event{e}, nil
	}
	item, err := f.items.Get(kind, id)
	if item.ActivityID != "" && item.ActivityID != e.ActivityID {
		return nil, err
	} else if item.Given&codecs.Redacted != 0 {
		e = e.WithoutText()
	}
	return []codecs.Event{e}, err
}

// exportedChange returns a change once for each item that it has acted on, or as it is if it has none yet.
func (f *Feeds) exportedChange(change codecs.Event) (events []codecs.Event, _ error) {
	verdict, decided, err := f.verdicts.Find(codecs.Pair(change.ObjectID, change.ActivityID))
	if err != nil {
		return nil, err
	} else if !decided {
		return f.exportedWaiting(change)
	}
	items := map[codecs.ObjectType]posts.Post{}
	for _, kind := range change.Verb.ObjectTypes() {
		item, err := f.items.Get(kind, change.ObjectID)
		if err != nil {
			return nil, err
		} else if item.ActivityID != "" {
			items[kind] = item
		}
	}
	for i, kind := range verdict {
		e := change
		if len(items) > 1 {
			e.ObjectType = kind
		}
		if items[kind].Given&codecs.Redacted != 0 && !e.Verb.Moderates() {
			e = e.WithoutText()
		}
		if i > 0 {
			textless := e.WithoutText() // Both copies of a redacted event must get one id.
			e.ActivityID = textless.DeriveID("export")
		}
		events = append(events, e)
	}
	return events, nil
}

// exportedWaiting returns a change that has no item. An old delete had no power over another's comment, and an import would
// give it that if its actor wrote the comment's post. So it is confined to posts.
func (f *Feeds) exportedWaiting(change codecs.Event) ([]codecs.Event, error) {
	if !change.IsOld() || change.Verb != codecs.Delete {
		return []codecs.Event{change}, nil
	}
	comment, err := f.comments.Get(change.ObjectID)
	if comment.ActivityID != "" {
		change.ObjectType = codecs.PostObject
	}
	return []codecs.Event{change}, err
}
