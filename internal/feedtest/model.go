// Package feedtest holds what tests of feeds share: the feed rule as a plain query, random histories, and a client.
package feedtest

import (
	"cmp"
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
	PublishAt  time.Time      `json:"publishAt,omitzero"`
	Visibility string         `json:"visibility,omitempty"`
	Content    *string        `json:"content,omitempty"`
	Tags       []string       `json:"tags,omitzero"`
	Meta       map[string]any `json:"meta,omitzero"`
	// Object is the post of a share in a feed.
	Object *Event `json:"object,omitempty"`
}

type relation struct{ verb, actor, object string }

// Model answers reads from a set of events, slowly and obviously. Every event must have its own id and time.
type Model struct {
	posts    map[string]Event
	standing map[relation]Event
	entries  map[string][]Event // posts and standing shares, by actor
	follows  map[string][]string
}

func chronological(a, b Event) int {
	return cmp.Or(a.PublishAt.Compare(b.PublishAt), strings.Compare(a.ActivityID, b.ActivityID))
}

// NewModel takes events in the order of their receipt, which matters only where two claim one id.
func NewModel(events []Event) *Model {
	m := &Model{posts: map[string]Event{}, standing: map[relation]Event{}, entries: map[string][]Event{}, follows: map[string][]string{}}
	seen := map[string]bool{}
	var unique []Event
	for _, e := range events {
		if !seen[e.ActivityID] {
			seen[e.ActivityID], unique = true, append(unique, e)
			if _, taken := m.posts[e.ObjectID]; e.Verb == "post" && !taken {
				e.Visibility = cmp.Or(e.Visibility, "public")
				m.posts[e.ObjectID] = e
			}
		}
	}
	undoes := func(e Event) int { return len(e.Verb) - len(strings.TrimPrefix(e.Verb, "un")) }
	slices.SortFunc(unique, func(a, b Event) int {
		return cmp.Or(a.PublishAt.Compare(b.PublishAt), undoes(a)-undoes(b), chronological(a, b))
	})
	for _, e := range unique {
		m.apply(e)
	}
	for _, post := range m.posts {
		m.entries[post.ActorID] = append(m.entries[post.ActorID], post)
	}
	for r, e := range m.standing {
		if r.verb == "share" {
			m.entries[r.actor] = append(m.entries[r.actor], e)
		} else if r.verb == "follow" && r.actor != r.object {
			m.follows[r.actor] = append(m.follows[r.actor], r.object)
		}
	}
	return m
}

func (m *Model) apply(e Event) {
	post, exists := m.posts[e.ObjectID]
	switch byAuthor := exists && post.ActorID == e.ActorID; {
	case slices.Contains([]string{"follow", "block", "mute", "share"}, e.Verb):
		m.standing[relation{e.Verb, e.ActorID, e.ObjectID}] = e
	case strings.HasPrefix(e.Verb, "un"):
		delete(m.standing, relation{e.Verb[2:], e.ActorID, e.ObjectID})
	case e.Verb == "delete" && byAuthor:
		delete(m.posts, e.ObjectID)
	case e.Verb == "edit" && byAuthor:
		post.Content, post.Visibility = cmp.Or(e.Content, post.Content), cmp.Or(e.Visibility, post.Visibility)
		if e.Tags != nil {
			post.Tags = e.Tags
		}
		if e.Meta != nil {
			post.Meta = e.Meta
		}
		m.posts[e.ObjectID] = post
	}
}

func (m *Model) stands(verb, actor, object string) bool {
	_, found := m.standing[relation{verb, actor, object}]
	return found && actor != object
}

func (m *Model) hidden(reader, other, opened string) bool {
	return m.stands("block", reader, other) || m.stands("block", other, reader) || m.stands("mute", reader, other) && other != opened
}

func (m *Model) feed(reader, opened string, actors []string) []Event {
	feed := []Event{}
	for _, actor := range actors {
		for _, e := range m.entries[actor] {
			post, exists := m.posts[e.ObjectID]
			allowed := post.ActorID == reader || post.Visibility == "public" || post.Visibility == "followers" && m.stands("follow", reader, post.ActorID)
			if !exists || !allowed || m.hidden(reader, post.ActorID, opened) || m.hidden(reader, actor, opened) {
				continue
			}
			if e.Verb == "share" {
				e.Object = &post
			}
			feed = append(feed, e)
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
