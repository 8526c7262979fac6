package posts

import (
	"errors"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Items finds posts, comments and shares by id, in the views of a topology that serves their tables.
type Items struct {
	posts, comments, shares *topology.View[Post]
	sharesByID              *topology.View[codecs.Event]
}

// Bind connects the items to a running topology.
func (v *Items) Bind(host topology.Host) error {
	return errors.Join(Posts.Bind(host, &v.posts), Comments.Bind(host, &v.comments), Shares.Bind(host, &v.shares), SharesByID.Bind(host, &v.sharesByID))
}

// Get returns a post, comment or share by its id, or the zero one. A share whose place a later share or unshare has taken
// is flagged [codecs.Redacted].
func (v *Items) Get(kind codecs.ObjectType, id string) (Post, error) {
	switch kind {
	case codecs.PostObject:
		return v.posts.Get(id)
	case codecs.CommentObject:
		return v.comments.Get(id)
	}
	share, found, err := v.sharesByID.Find(id)
	if !found {
		return Post{}, err
	}
	winner, err := v.shares.Get(codecs.Pair(share.ObjectID, share.ActorID))
	if winner.ActivityID == id {
		return winner, err
	}
	return Post{Event: share}, err
}
