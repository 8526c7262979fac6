package search

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/freshetfeed/freshet/codecs"
)

// Audience is a set of audiences. Every document has exactly one.
type Audience uint8

// The audiences. Their numbers are stored. A post's is its visibility, unless it is hidden.
const (
	Public Audience = 1 << iota
	Unlisted
	Followers
	Private
	// Hidden is the audience of a post or share that a moderator has hidden.
	Hidden
	// Shared is the audience of every other share, whatever the visibility of its post.
	Shared

	// AllAudiences holds each of the above.
	AllAudiences Audience = 1<<iota - 1
)

var audienceOfVisibility = map[codecs.Visibility]Audience{
	codecs.Public: Public, codecs.Unlisted: Unlisted, codecs.Followers: Followers, codecs.Private: Private,
}

func (d *Doc) audience() Audience {
	switch {
	case d.Hidden:
		return Hidden
	case d.Entry.Verb != codecs.Post:
		return Shared
	}
	return audienceOfVisibility[d.Entry.Visibility]
}

// terms encodes each audience of a set as the index stores it.
func (a Audience) terms() []string {
	var terms []string
	for one := Public; one&AllAudiences != 0; one <<= 1 {
		if a&one != 0 {
			terms = append(terms, one.term())
		}
	}
	return terms
}

// term encodes a single audience as the index stores it.
func (a Audience) term() string { return strconv.Itoa(int(a)) }

// Query selects the documents that meet all of its conditions. The zero Query selects every post and share.
type Query struct {
	// Actors are the accounts whose documents are wanted, or nil for all accounts. An empty list selects nothing.
	Actors []string
	// Terms must all be in a document. See [Terms] and [SharedFrom].
	Terms []string
	// Without are terms that a document must not have.
	Without []string
	// Allowed are the audiences that are wanted, or 0 for all.
	Allowed Audience
	// Except has, by actor, the audiences to leave out. The documents that it leaves out are not read one by one.
	Except map[string]Audience
}

func (q Query) allowed() Audience { return cmp.Or(q.Allowed, AllAudiences) }

// exclusion leaves out the documents that have one of its actors and one of its audiences.
type exclusion struct {
	actors    []string
	audiences Audience
}

// exclusions groups the actors of q.Except by their audiences, so that thousands of actors make only a few clauses.
func (q Query) exclusions() []exclusion {
	var all []exclusion
	for actor, audiences := range q.Except {
		audiences &= q.allowed()
		if audiences == 0 {
			continue
		}
		i := slices.IndexFunc(all, func(e exclusion) bool { return e.audiences == audiences })
		if i < 0 {
			i = len(all)
			all = append(all, exclusion{audiences: audiences})
		}
		all[i].actors = append(all[i].actors, actor)
	}
	return all
}
