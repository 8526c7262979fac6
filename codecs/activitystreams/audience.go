package activitystreams

import (
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
)

// audience is what the addressing of an object, and of the activities around it, allows.
type audience struct {
	addressed bool
	narrowest codecs.Visibility
}

// with narrows the audience by one more object's addressing.
func (a audience) with(o, author object) audience {
	visibility, addressed := addressing(o, author)
	if !addressed {
		return a
	}
	return audience{true, a.narrowest.Narrower(visibility)}
}

// addressing returns what one object's own addressing allows, and whether it has any.
func addressing(o, author object) (_ codecs.Visibility, addressed bool) {
	primary, copied := slices.Concat(o.all("to"), o.all("bto")), slices.Concat(o.all("cc"), o.all("bcc"))
	isAuthorsFollowers := func(recipient object) bool {
		id := recipient.id()
		return id != "" && (id == strings.TrimSuffix(author.id(), "/")+"/followers" || id == author.first("followers").id())
	}
	direct, _ := o["directMessage"].(bool)
	switch {
	case direct:
		return codecs.Private, true
	case slices.ContainsFunc(slices.Concat(primary, o.all("audience")), isPublic):
		return codecs.Public, true
	case slices.ContainsFunc(copied, isPublic):
		// Mastodon makes a post unlisted by swapping the public and the followers. Friendica and lotide also put the public
		// in cc, but with a community or the author of the parent in to, and those posts are public.
		if len(primary) == 0 || slices.ContainsFunc(primary, isAuthorsFollowers) || slices.ContainsFunc(primary, isFollowers) {
			return codecs.Unlisted, true
		}
		return codecs.Public, true
	case slices.ContainsFunc(slices.Concat(primary, copied, o.all("audience")), isAuthorsFollowers):
		return codecs.Followers, true
	}
	// Servers name the community of a post or a vote in audience, whoever may see it, so that alone is no addressing.
	return codecs.Private, o["to"] != nil || o["cc"] != nil || o["bto"] != nil || o["bcc"] != nil
}

func isPublic(recipient object) bool { return term(recipient.id()) == "Public" }

// isFollowers reports whether a recipient is anyone's followers. Not every server keeps them beneath the account's id.
func isFollowers(recipient object) bool {
	return slices.Contains(strings.Split(recipient.id(), "/"), "followers")
}

// visibility is that of a post: one that is addressed to nobody is private.
func (a audience) visibility() codecs.Visibility {
	if !a.addressed {
		return codecs.Private
	}
	return a.narrowest
}

// restricted reports whether there is addressing that leaves the public out.
func (a audience) restricted() bool { return !isOpen(a.narrowest) }

// isOpen reports whether anyone may see a post of this visibility.
func isOpen(v codecs.Visibility) bool { return v == codecs.Public || v == codecs.Unlisted }
