package views

import (
	"context"
	"errors"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/topology"
)

// Disclosure is how much of an event may be told to outsiders now.
type Disclosure struct {
	// Public is set if a stranger may see its actor and all that it creates or names.
	Public bool
	// Unlisted is set if it creates or names something under an unlisted post.
	Unlisted bool
	// Textless is set if its text must be left out even so.
	Textless bool
	// Post is the post that it creates or edits, as last edited, if its author still sees that.
	Post *codecs.Event
}

// Disclosure applies the visibility rule to an event. The views must have caught up with the event.
func (f *Feeds) Disclosure(e codecs.Event) (Disclosure, error) {
	if !f.upgrade.done() {
		return Disclosure{}, topology.ErrNotReady
	}
	d := disclosing{stranger: viewer{feeds: f, caughtUp: true}, event: &e}
	d.Public = true
	d.account(e.ActorID)
	kind, id := e.Creates()
	switch {
	case e.Verb.Custom():
		objectKnown := d.anything(e.ObjectID, e.ObjectType)
		targetKnown := d.anything(e.TargetID, "")
		d.Textless = d.Textless || !objectKnown || !targetKnown // Either may be a private post that has yet to arrive.
	case e.Verb.AboutAccount():
		d.account(e.ObjectID)
	case e.Verb == codecs.Edit:
		d.own(d.editedKind(), e.ObjectID)
	case kind != "":
		d.own(kind, id)
	default:
		d.post(e.ObjectID)
	}
	return d.Disclosure, d.err
}

// disclosing narrows a disclosure by each thing that its event names.
type disclosing struct {
	Disclosure
	stranger viewer
	event    *codecs.Event
	err      error
}

func (d *disclosing) require(holds bool, err error) {
	d.Public = d.Public && holds && err == nil
	d.err = errors.Join(d.err, err)
}

func (d *disclosing) item(kind codecs.ObjectType, id string) posts.Post {
	item, err := d.stranger.feeds.items.Get(kind, id)
	d.require(true, err)
	return item
}

// account requires an account to be in good standing and not protected.
func (d *disclosing) account(id string) {
	s := d.standing(id)
	d.require(!s.protected && !s.silenced, nil)
}

func (d *disclosing) standing(id string) standing {
	standings, err := d.stranger.standings(context.Background(), id)
	d.require(true, err)
	if err != nil {
		return standing{}
	}
	return standings[0]
}

// unblocked requires that no block stands between the event's actor and an account.
func (d *disclosing) unblocked(account string) {
	b := d.stranger.newBatch(forVisibility, 1)
	defer b.release()
	c := &b.reset(1)[0]
	c.author.id, c.replier.id = account, d.event.ActorID
	err := b.fetchParties(context.Background())
	d.require(!c.blockedBetween(), err)
}

// post requires a post to be there for anyone, and returns it if it is.
func (d *disclosing) post(id string) *postCard {
	c, err := d.stranger.decideOne(context.Background(), forVisibility, candidate{ref: codecs.Ref{PostID: id}})
	d.require(c.visible, err)
	if !c.visible {
		return nil
	}
	d.Unlisted = d.Unlisted || c.post.Visibility == codecs.Unlisted
	d.unblocked(c.post.ActorID)
	return c.post
}

// visible requires an item, and the post that it is under, to be there for anyone.
func (d *disclosing) visible(item *posts.Post) {
	post := d.post(item.ObjectID)
	if item.Verb == codecs.Post {
		return
	}
	if post != nil {
		c, err := d.stranger.decideOne(context.Background(), forVisibility, candidate{post: post, reply: new(*item)})
		d.require(c.visible, err)
	}
	d.unblocked(item.ActorID)
	d.Textless = d.Textless || item.Given&codecs.Redacted != 0
}

// own deals with the item that the event creates or edits.
func (d *disclosing) own(kind codecs.ObjectType, id string) {
	e, item := d.event, d.item(kind, id)
	isOwn := item.ActorID == e.ActorID && (e.Verb == codecs.Edit || item.ActivityID == e.ActivityID)
	d.require(isOwn, nil)
	d.visible(&item)
	if isOwn && kind == codecs.PostObject && item.Stands() && !d.standing(e.ActorID).silenced {
		d.Post = &item.Event
	}
}

// editedKind finds the kind of item for an edit too that was logged for delivery before edits had one.
func (d *disclosing) editedKind() codecs.ObjectType {
	switch e := d.event; {
	case e.ObjectType != "":
		return e.ObjectType
	case d.item(codecs.PostObject, e.ObjectID).ActorID == e.ActorID:
		return codecs.PostObject
	}
	return codecs.CommentObject
}

// anything deals with an id in an app's own event, which can name things of several kinds unless one is given. It reports
// whether it is known what the id names.
func (d *disclosing) anything(id string, given codecs.ObjectType) (known bool) {
	if id == "" || given == codecs.TagObject || given == codecs.ScopeObject {
		return true
	}
	for _, kind := range []codecs.ObjectType{codecs.PostObject, codecs.CommentObject, codecs.ShareObject} {
		if item := d.item(kind, id); item.ActivityID != "" && (given == "" || given == kind) {
			d.visible(&item)
			known = true
		}
	}
	if given != "" && given != codecs.AccountObject {
		return known
	}
	d.account(id)
	d.unblocked(id)
	isAccount, err := d.stranger.feeds.knowsAccount(id)
	d.require(true, err)
	return known || isAccount || given == codecs.AccountObject || id == d.event.ActorID
}

// knowsAccount reports whether an account has ever followed, blocked, been followed or had a status, or is active.
func (f *Feeds) knowsAccount(id string) (bool, error) {
	_, hasTies, tiesErr := f.accounts.Find(id)
	_, followed, followedErr := f.followerCounts.Find(id)
	_, hasStatus, statusErr := f.statuses.Find(id)
	_, active, activeErr := f.active.Find(id)
	return hasTies || followed || hasStatus || active, errors.Join(tiesErr, followedErr, statusErr, activeErr)
}
