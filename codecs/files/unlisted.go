package files

import (
	"slices"

	"github.com/freshetfeed/freshet/codecs"
)

// withCorrections puts before an unlisted post or edit from ActivityStreams an edit that makes the post unlisted.
//
// A log may hold the same activity as public, from an import that knew no unlisted. An id is never given to a second
// event, so the post that is read now would be refused, and only an edit can correct the one that is stored. Anywhere
// else the edit changes nothing.
func withCorrections(events []codecs.Event) []codecs.Event {
	if len(events) == 0 || events[0].Visibility != codecs.Unlisted {
		return events
	}
	e := &events[0]
	if e.ActivityID == "" {
		stored := *e
		stored.Visibility = codecs.Public
		e.ActivityID = stored.DeriveID("")
	}
	// The correction of an edit has its time and a greater id, so it beats that edit and no later one.
	correction := codecs.Event{
		ActivityID: e.ActivityID + "#unlisted", ActorID: e.ActorID, Verb: codecs.Edit, ObjectID: e.ObjectID,
		PublishAt: e.PublishAt, Visibility: codecs.Unlisted, Given: codecs.HasPublishAt | codecs.HasVisibility,
	}
	if e.Verb == codecs.Post {
		correction.PublishAt-- // It must lose to every real edit, even one that has the time of the post.
		if e.ObjectID == "" {
			correction.ObjectID = e.ActivityID
		}
	}
	// Dated on receipt, it could undo an edit that has made the post private since.
	if e.Given&codecs.HasPublishAt == 0 || correction.Validate(now()) != nil {
		return events
	}
	return slices.Insert(events, 0, correction)
}
