// Package feedtest holds what tests of feeds share: the feed rule as a plain query, random histories, and a client.
package feedtest

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Event is an event as JSON spells it. It shares no code with package codecs, so that tests can catch that out.
type Event struct {
	ActivityID string         `json:"activityId,omitempty"`
	ActorID    string         `json:"actorId"`
	Verb       string         `json:"verb"`
	ObjectID   string         `json:"objectId,omitempty"`
	ObjectType string         `json:"objectType,omitempty"`
	PublishAt  time.Time      `json:"publishAt,omitzero"`
	Visibility string         `json:"visibility,omitempty"`
	Content    *string        `json:"content,omitempty"`
	Tags       []string       `json:"tags,omitzero"`
	Meta       map[string]any `json:"meta,omitzero"`
	// The rest is set on entries. Object is the post of a share.
	Object *Event  `json:"object,omitempty"`
	Totals *Totals `json:"totals,omitempty"`
	Viewer *Viewer `json:"viewer,omitempty"`
}

// Totals are a post's counts.
type Totals struct{ Like, Comment, Share int }

// Viewer is a reader's part in them.
type Viewer struct{ Liked, Shared bool }

type relation struct{ verb, actor, object string }

// Model answers reads from a set of events, slowly and obviously. Every event must have its own id and time.
type Model struct {
	posts, comments, shares map[string]Event   // neither deleted nor hidden
	authors                 map[string]string  // of every post
	standing                map[relation]Event // a suspension has no actor, and a hiding has the kind of item in its place
	entries                 map[string][]Event // posts and standing shares, by actor
	follows                 map[string][]string
	totals                  map[string]Totals
}

func chronological(a, b Event) int {
	return cmp.Or(a.PublishAt.Compare(b.PublishAt), strings.Compare(a.ActivityID, b.ActivityID))
}

// NewModel takes events in the order of their receipt, which matters only where two claim one id. An edit, delete or
// hide must have an objectType if its object's id is that of several items.
func NewModel(events []Event) *Model {
	m := &Model{
		posts: map[string]Event{}, comments: map[string]Event{}, shares: map[string]Event{}, authors: map[string]string{}, standing: map[relation]Event{},
		entries: map[string][]Event{}, follows: map[string][]string{}, totals: map[string]Totals{},
	}
	seen := map[string]bool{}
	var unique []Event
	for _, e := range events {
		if seen[e.ActivityID] {
			continue
		}
		seen[e.ActivityID], unique = true, append(unique, e)
		if _, taken := m.posts[e.ObjectID]; e.Verb == "post" && !taken {
			e.Visibility = cmp.Or(e.Visibility, "public")
			m.posts[e.ObjectID], m.authors[e.ObjectID] = e, e.ActorID
		} else if e.Verb == "comment" {
			m.comments[e.ActivityID] = e
		} else if e.Verb == "share" {
			m.shares[e.ActivityID] = e
		}
	}
	undoes := func(e Event) int { return len(e.Verb) - len(strings.TrimPrefix(e.Verb, "un")) }
	slices.SortFunc(unique, func(a, b Event) int {
		return cmp.Or(a.PublishAt.Compare(b.PublishAt), undoes(a)-undoes(b), chronological(a, b))
	})
	for _, e := range unique {
		m.apply(e)
	}
	for kind, items := range m.items() {
		maps.DeleteFunc(items, func(id string, e Event) bool { return m.stands("hide", kind, id) || m.is("erase", e.ActorID) })
	}
	for r, e := range m.standing {
		if share, stands := m.shares[e.ActivityID]; r.verb == "share" && stands {
			m.standing[r] = share
		} else if r.verb == "share" {
			delete(m.standing, r)
		}
	}
	maps.DeleteFunc(m.standing, func(r relation, _ Event) bool {
		return m.is("erase", r.actor) || r.verb == "follow" && (r.actor == r.object || m.is("erase", r.object))
	})
	m.index()
	return m
}

func (m *Model) items() map[string]map[string]Event {
	return map[string]map[string]Event{"post": m.posts, "comment": m.comments, "share": m.shares}
}

func (m *Model) apply(e Event) {
	r := relation{strings.TrimPrefix(e.Verb, "un"), e.ActorID, e.ObjectID}
	switch r.verb {
	case "edit", "delete", "hide":
		for kind, items := range m.items() {
			if _, exists := items[e.ObjectID]; !exists || e.ObjectType != "" && e.ObjectType != kind {
				continue
			}
			if r.verb == "hide" {
				m.toggle(relation{"hide", kind, e.ObjectID}, e)
			} else {
				m.revise(items, e)
			}
		}
		return
	case "suspend":
		r.actor = ""
	case "protect", "erase":
		r.actor, r.object = "", e.ActorID
	}
	m.toggle(r, e)
}

func (m *Model) toggle(r relation, e Event) {
	if r.verb == e.Verb {
		m.standing[r] = e
	} else {
		delete(m.standing, r)
	}
}

func (m *Model) revise(items map[string]Event, e Event) {
	item := items[e.ObjectID]
	underOwnPost := e.Verb == "delete" && item.Verb == "comment" && m.authors[item.ObjectID] == e.ActorID
	if item.ActorID != e.ActorID && !underOwnPost {
		return
	}
	item.Content, item.Visibility = cmp.Or(e.Content, item.Content), cmp.Or(e.Visibility, item.Visibility)
	if e.Tags != nil {
		item.Tags = e.Tags
	}
	if e.Meta != nil {
		item.Meta = e.Meta
	}
	items[e.ObjectID] = item
	if e.Verb == "delete" {
		delete(items, e.ObjectID)
	}
}

func (m *Model) index() {
	count := func(post string, add Totals) {
		t := m.totals[post]
		m.totals[post] = Totals{t.Like + add.Like, t.Comment + add.Comment, t.Share + add.Share}
	}
	for _, post := range m.posts {
		m.entries[post.ActorID] = append(m.entries[post.ActorID], post)
	}
	for _, comment := range m.comments {
		count(comment.ObjectID, Totals{Comment: 1})
	}
	for r, e := range m.standing {
		switch r.verb {
		case "share":
			m.entries[r.actor] = append(m.entries[r.actor], e)
			count(r.object, Totals{Share: 1})
		case "like":
			count(r.object, Totals{Like: 1})
		case "follow":
			m.follows[r.actor] = append(m.follows[r.actor], r.object)
		}
	}
}

func (m *Model) stands(verb, actor, object string) bool {
	_, found := m.standing[relation{verb, actor, object}]
	return found
}

func (m *Model) is(verb, object string) bool { return m.stands(verb, "", object) }

func (m *Model) blocked(one, other string) bool {
	return one != other && (m.stands("block", one, other) || m.stands("block", other, one))
}

func (m *Model) hidden(reader, other, opened string) bool {
	muted := m.stands("mute", reader, other) && other != opened && other != reader
	return m.blocked(reader, other) || muted || m.is("suspend", other)
}

// maySee is for a post, or for a comment or share under a post that the reader may see.
func (m *Model) maySee(reader, opened string, item Event) bool {
	author := m.authors[item.ObjectID]
	protected := item.Verb != "comment" && m.is("protect", item.ActorID) && reader != author
	open := item.Visibility != "private" && item.Visibility != "followers" && !protected
	allowed := open || item.ActorID == reader || item.Visibility != "private" && m.stands("follow", reader, item.ActorID)
	return item.Verb != "" && allowed && !m.hidden(reader, item.ActorID, opened) && !m.blocked(item.ActorID, author)
}

func (m *Model) engaged(e Event, reader string) Event {
	e.Totals, e.Viewer = new(m.totals[e.ObjectID]), &Viewer{m.stands("like", reader, e.ObjectID), m.stands("share", reader, e.ObjectID)}
	return e
}

func (m *Model) feed(reader, opened string, actors []string) []Event {
	feed := []Event{}
	for _, actor := range actors {
		for _, e := range m.entries[actor] {
			post := m.posts[e.ObjectID]
			if !m.maySee(reader, opened, post) || !m.maySee(reader, opened, e) {
				continue
			}
			if e.Verb == "share" {
				e.Object = new(m.engaged(post, reader))
			}
			feed = append(feed, m.engaged(e, reader))
		}
	}
	slices.SortFunc(feed, func(a, b Event) int { return chronological(b, a) })
	return feed
}

// Timeline returns a reader's whole timeline.
func (m *Model) Timeline(reader string) []Event {
	return m.feed(reader, "", append([]string{reader}, m.follows[reader]...))
}

// Profile returns an account's whole profile as a reader, who may be empty, sees it.
func (m *Model) Profile(actor, reader string) []Event { return m.feed(reader, actor, []string{actor}) }

// Tagged returns what a reader finds in a search for a word that only tags hold.
func (m *Model) Tagged(tag, reader string) []Event {
	return slices.DeleteFunc(m.feed(reader, "", slices.Collect(maps.Keys(m.entries))), func(e Event) bool {
		return e.Verb != "post" || e.Visibility == "unlisted" || !slices.Contains(e.Tags, tag)
	})
}

// Post returns a post and its comments, if a reader who opens it may see it.
func (m *Model) Post(id, reader string) (post Event, comments []Event, visible bool) {
	post, comments = m.posts[id], []Event{}
	for _, comment := range m.comments {
		if comment.ObjectID == id && m.maySee(reader, post.ActorID, comment) {
			comments = append(comments, comment)
		}
	}
	slices.SortFunc(comments, chronological)
	return m.engaged(post, reader), comments, m.maySee(reader, post.ActorID, post)
}

// Follows returns who follows an account and whom it follows, unless it is erased.
func (m *Model) Follows(account string) (followers, following []string, exists bool) {
	for follower, followed := range m.follows {
		if slices.Contains(followed, account) {
			followers = append(followers, follower)
		}
	}
	slices.Sort(followers)
	return followers, slices.Sorted(slices.Values(m.follows[account])), !m.is("erase", account)
}

// Listed returns the accounts that show to a reader, who may be empty, in a list of an owner's followers or follows.
func (m *Model) Listed(accounts []string, owner, reader string) (listed []string) {
	for _, account := range accounts {
		if !m.is("suspend", account) && !m.blocked(account, owner) && !m.blocked(account, reader) {
			listed = append(listed, account)
		}
	}
	return listed
}
