package activitystreams

import (
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
)

// Removal is a Delete that says it is a moderator's. It is a delete like any other, and so has no effect unless its
// actor is the author: nothing in a document proves that the actor may moderate.
type Removal struct {
	ActorID, ObjectID string
}

func (r Removal) Error() string {
	hide := codecs.Event{ActorID: r.ActorID, Verb: codecs.Hide, ObjectID: r.ObjectID}
	return fmt.Sprintf("a moderator's removal is not applied, since only its author can delete a post; "+
		"unless the moderator wrote it, the post stays until you import %s", hide.AppendJSON(nil))
}

// Removal reports whether an item is a moderator's removal of a post or comment, or a group's relay of one.
func (item Item) Removal() (Removal, bool) {
	o, err := parse(item.Text)
	if err != nil {
		return Removal{}, false
	}
	inCommunity := o["audience"] != nil || o["cc"] != nil
	for o.is("Announce") {
		o, inCommunity = o.first("object"), true
	}
	post := o.first("object")
	r := Removal{ActorID: o.first("actor").id(), ObjectID: post.id()}
	if !o.is("Delete") || r.ObjectID == r.ActorID {
		return Removal{}, false
	}
	credited := authors(post)
	if len(credited) > 0 {
		return r, !slices.ContainsFunc(credited, func(author object) bool { return author.id() == r.ActorID })
	}
	// Lemmy tells a removal from an author's delete by the summary, which holds the reason and may be empty.
	return r, inCommunity && o["summary"] != nil
}
