// Package activitystreams turns ActivityStreams 2.0 documents into events. It fetches nothing and checks no signature.
package activitystreams

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
)

// Skipped says what an item is, if it is well formed but makes no event.
type Skipped string

func (s Skipped) Error() string { return "skipped: " + string(s) }

func noUse(format string, kind string) error {
	return Skipped(fmt.Sprintf(format, fmt.Sprintf("%.40q", kind)))
}

// Lines turns a request's body into JSON Lines of events, which are empty if every activity was skipped. The error is
// [codecs.ErrTooManyEvents], or [codecs.Invalids] whose indices count activities.
func Lines(body []byte, received codecs.Time) (lines []byte, skipped int, err error) {
	var wrong codecs.Invalids
	index, count := 0, 0
	for item, err := range Items(bytes.NewReader(bytes.TrimPrefix(body, []byte("\ufeff")))) {
		var events []codecs.Event
		if err == nil {
			events, err = item.Events(received)
		}
		var one codecs.Invalid
		var many codecs.Invalids
		switch {
		case errors.As(err, new(Skipped)):
			skipped++
		case errors.As(err, &one):
			many = codecs.Invalids{one}
		case err != nil && !errors.As(err, &many):
			many = codecs.Invalids{{Cause: err.Error()}}
		}
		for _, invalid := range many {
			invalid.Index = index
			wrong = append(wrong, invalid)
		}
		for _, e := range events {
			lines = append(e.AppendJSON(lines), '\n')
		}
		index, count = index+1, count+len(events)
		if max(index, count) > codecs.MaxBatchEvents {
			return nil, 0, codecs.ErrTooManyEvents
		}
	}
	if len(bytes.TrimSpace(body)) == 0 {
		wrong = codecs.Invalids{{Cause: "no activity: expected a JSON object"}}
	}
	if len(wrong) > 0 {
		return nil, 0, wrong
	}
	return lines, skipped, nil
}

// Events returns the valid events that an item stands for, or else [Skipped] or what is wrong with it.
func (item Item) Events(received codecs.Time) ([]codecs.Event, error) {
	if item.Collected && bytes.HasPrefix(item.Text, []byte(`"`)) {
		return nil, Skipped("a link to an item, which is not fetched")
	}
	o, err := parse(item.Text)
	if err != nil {
		return nil, err
	}
	events, err := item.convert(o, audience{})
	if err != nil {
		return nil, err
	}
	for i := range events {
		e := &events[i]
		// A collection may run either way, so its order cannot say whether a follow came after its Undo.
		if item.Collected && e.Given&codecs.HasPublishAt == 0 && (e.Verb == codecs.Follow || e.Verb == codecs.Like) {
			e.PublishAt, e.Given = codecs.Undated, e.Given|codecs.HasPublishAt
		}
		if err := e.Validate(received); err != nil {
			return nil, err
		}
	}
	return events, nil
}

func (item Item) convert(o object, around audience) ([]codecs.Event, error) {
	var e codecs.Event
	var err error
	switch kind := o.kind(); {
	case o.is(postTypes...):
		e, err = bare(o, around)
	case o.is(collectionTypes...):
		err = Skipped("a collection without items; pages are not fetched")
	case kind == "":
		err = Skipped("an object without a type")
	case !o.is(activityTypes...):
		err = noUse("a feed has no use for %s", kind)
	case kind == "Announce" && o.first("object")["object"] != nil:
		return item.relayed(o, around)
	default:
		e, err = item.activity(o, around)
	}
	return []codecs.Event{e}, err
}

// relayed reads an activity that a group passes on to its members. A new post is also shared by the group, so that
// its followers see it.
func (item Item) relayed(announce object, around audience) ([]codecs.Event, error) {
	inner, err := announce.one("object")
	if err != nil {
		return nil, err
	}
	around = around.with(announce, announce.first("actor"))
	own := audience{}.with(inner, nil).with(inner.first("object"), nil)
	if around.restricted() {
		around.narrowest = codecs.Private // The group's followers are not the author's.
	} else if own.addressed {
		around.narrowest = codecs.Public // An unlisted boost does not make the post unlisted.
	}
	events, err := item.convert(inner, around)
	if err != nil || len(events) > 1 || events[0].Verb != codecs.Post || !isOpen(events[0].Visibility) || !around.addressed {
		return events, err
	}
	post := events[0]
	share := codecs.Event{ActivityID: announce.id(), Verb: codecs.Share, ObjectID: cmp.Or(post.ObjectID, post.ActivityID)}
	if share.ActorID, err = announce.oneID("actor"); err != nil {
		return nil, err
	}
	err = date(&share, announce.text("published"), inner.first("object").text("published"))
	return []codecs.Event{post, share}, err
}

func (item Item) activity(o object, around audience) (e codecs.Event, err error) {
	kind, about := o.kind(), o.first("object")
	if err := unwanted(o); err != nil {
		return e, err
	}
	if e.ActorID, err = o.oneID("actor"); err != nil {
		return e, err
	}
	if _, err := o.one("object"); err != nil {
		return e, err
	}
	e.ActivityID = o.id()
	if !omitsCC(o) {
		around = around.with(o, o.first("actor"))
	}
	switch kind {
	case "Create":
		return create(e, o, about, around)
	case "Update":
		return item.update(e, o, about, around)
	case "Undo", "Reject":
		return undo(e, o, about)
	}
	if e.ObjectID, err = o.oneID("object"); err != nil {
		return e, err
	}
	switch e.Verb = verbs[kind]; {
	case e.Verb == codecs.Delete && e.ObjectID == e.ActorID:
		e.Verb = codecs.Erase
	// Likes and shares have no visibility of their own. Servers send likes, though not shares, without addressing.
	case e.Verb == codecs.Like && around.restricted(), e.Verb == codecs.Share && !isOpen(around.visibility()):
		return e, noUse("%s that is not public", kind)
	}
	err = date(&e, o.text("published"))
	return e, err
}

// omitsCC reports whether an Update repeats its post's to, and leaves out its cc. Mastodon sends a poll's tally so, and
// an unlisted poll must not become one for followers by that.
func omitsCC(o object) bool {
	post := o.first("object")
	sameID := func(a, b object) bool { return a.id() == b.id() }
	return o.is("Update") && post.is("Question") && o["cc"] == nil && o["to"] != nil && slices.EqualFunc(o.all("to"), post.all("to"), sameID)
}

var verbs = map[string]codecs.Verb{
	"Delete": codecs.Delete, "Announce": codecs.Share, "Like": codecs.Like, "Follow": codecs.Follow, "Block": codecs.Block,
}

// unwanted skips an activity whose object a feed has no use for.
func unwanted(o object) error {
	kind, about := o.kind(), o.first("object")
	own := about.id() == o.first("actor").id()
	var wanted bool
	switch kind {
	case "Create", "Update", "Announce", "Like":
		wanted = about.is(postTypes...) || about.is("", "Link")
	case "Delete":
		if remove, said := o["removeData"].(bool); own && said && !remove {
			return Skipped("the closing of an account whose posts are to stay")
		}
		wanted = own || !about.is(accountTypes...)
	case "Block":
		// Lemmy bans an account from the community or the site that is the target.
		if o["target"] != nil {
			return Skipped("a ban from a community")
		}
		fallthrough
	case "Follow":
		wanted = !about.is(postTypes...)
	case "Undo":
		wanted = about.is("Announce", "Like", "Follow", "Block")
		if wanted {
			return unwanted(about)
		}
		wanted = about.is("", "Link")
	case "Reject":
		wanted = about.is("Follow")
	}
	if !wanted {
		return noUse("a feed has no use for "+kind+" of %s", cmp.Or(about.kind(), "Link"))
	}
	return nil
}

// undo reads an actor's taking back of their own activity, or their refusal of a follower.
func undo(e codecs.Event, o, undone object) (_ codecs.Event, err error) {
	if undone.is("", "Link") {
		return e, invalid("object", "does not say what is undone: embed the activity, not only its id")
	}
	if e.ObjectID, err = undone.oneID("object"); err != nil {
		return e, invalid("object", "%v", err)
	}
	by := undone.first("actor")
	switch e.Verb = "un" + verbs[undone.kind()]; {
	case o.is("Reject"):
		if e.ObjectID != e.ActorID {
			return e, invalid("actor", "is not the account that was followed")
		}
		e.ActorID = by.id()
	case by != nil && by.id() != e.ActorID:
		return e, invalid("actor", "is not the actor of the activity that is undone")
	case !e.Verb.Ties() && (audience{}).with(undone, by).restricted():
		return e, noUse("%s that is not public", undone.kind())
	}
	err = date(&e, o.text("published"))
	return e, err
}

// date gives the event the first of the times that is there, if any is.
func date(e *codecs.Event, times ...string) (err error) {
	text := cmp.Or(times...)
	if text == "" {
		return nil
	}
	e.Given |= codecs.HasPublishAt
	// The standard lets seconds be left out, and some programs leave the colon out of the zone.
	for _, layout := range []string{"2006-01-02T15:04Z07:00", "2006-01-02T15:04:05-0700"} {
		if t, err := time.Parse(layout, text); err == nil {
			text = t.Format(time.RFC3339Nano)
		}
	}
	if e.PublishAt, err = codecs.ParseTime(text); err != nil {
		return invalid("published", "%v", err)
	}
	return nil
}
