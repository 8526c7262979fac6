package activitystreams

import (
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
	widest, addressed := codecs.Private, false
	for _, name := range []string{"to", "cc", "bto", "bcc", "audience"} {
		// Servers name the community of a post or a vote in audience, whoever may see it.
		addressed = addressed || name != "audience" && o[name] != nil
		for _, recipient := range o.all(name) {
			if isPublic(recipient) {
				widest, addressed = codecs.Public, true
			} else if id := recipient.id(); id != "" && (id == strings.TrimSuffix(author.id(), "/")+"/followers" || id == author.first("followers").id()) {
				widest, addressed = min(widest, codecs.Followers), true
			}
		}
	}
	if direct, _ := o["directMessage"].(bool); direct {
		widest, addressed = codecs.Private, true
	}
	if !addressed {
		return a
	}
	return audience{true, max(a.narrowest, widest)}
}

func isPublic(recipient object) bool { return term(recipient.id()) == "Public" }

// visibility is that of a post: one that is addressed to nobody is private.
func (a audience) visibility() codecs.Visibility {
	if !a.addressed {
		return codecs.Private
	}
	return a.narrowest
}

// restricted reports whether there is addressing that leaves the public out.
func (a audience) restricted() bool { return a.narrowest != codecs.Public }
