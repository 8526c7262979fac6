package reco

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Key stands for an id in the model, so that a list's size does not depend on how long ids are. The filter uses whole
// ids: two that shared a key could only blur a ranking.
type Key int64

// KeyOf returns the key of an account or a post.
func KeyOf(id string) Key {
	sum := sha256.Sum256([]byte(id))
	return Key(binary.BigEndian.Uint64(sum[:]))
}

// Row encodes the key for a table.
func (k Key) Row() string {
	return string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(k)))
}

// Link is a member of a [Recent].
type Link[ID cmp.Ordered] struct {
	ID ID
	At codecs.Time
}

// Recent is the newest members of a set, newest first. Which they are does not depend on the order of adding.
type Recent[ID cmp.Ordered] []Link[ID]

// with adds, moves or removes a member, and keeps no more than limit.
func (r Recent[ID]) with(link Link[ID], member bool, limit int) Recent[ID] {
	r = slices.DeleteFunc(r, func(old Link[ID]) bool { return old.ID == link.ID })
	if !member {
		return r
	}
	at, _ := slices.BinarySearchFunc(r, link, func(a, b Link[ID]) int { return cmp.Or(cmp.Compare(b.At, a.At), cmp.Compare(a.ID, b.ID)) })
	r = slices.Insert(r, at, link)
	return r[:min(len(r), limit)]
}

// relink changes a stored list, and returns its length. An empty one is not stored.
func relink[ID cmp.Ordered, L ~[]Link[ID]](ctx *topology.Context, table *topology.Table[L], owner Key, link Link[ID], member bool, limit int) int {
	list := Recent[ID](table.Get(ctx, owner.Row())).with(link, member, limit)
	if len(list) > 0 {
		table.Set(ctx, owner.Row(), L(list))
	} else {
		table.Delete(ctx, owner.Row())
	}
	return len(list)
}

// Accounts is a [Recent] of whole ids.
type Accounts []Link[string]

// Wire implements [codecs.Wired].
func (a *Accounts) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.List(w, (*[]Link[string])(a), func(w *codecs.Wire, link *Link[string]) {
		codecs.Text(w, &link.ID)
		codecs.Int(w, &link.At)
	})
}

// keyLists has links of a fixed width, because a page decodes tens of thousands. Its first byte is format version 1, as
// [codecs.Wire] encodes that.
var keyLists = topology.NewCodec("links",
	func(b []byte, list Recent[Key]) ([]byte, error) {
		b = append(b, linksVersion)
		for _, link := range list {
			b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, uint64(link.ID)), uint64(link.At))
		}
		return b, nil
	},
	func(b []byte) (Recent[Key], error) {
		if len(b)%linkBytes != 1 || b[0] != linksVersion {
			return nil, errors.New("not a list of links of format version 1")
		}
		list := make(Recent[Key], len(b)/linkBytes, len(b)/linkBytes+1)
		for i := range list {
			link := b[1+i*linkBytes:][:linkBytes]
			list[i] = Link[Key]{Key(binary.LittleEndian.Uint64(link)), codecs.Time(binary.LittleEndian.Uint64(link[8:]))}
		}
		return list, nil
	})

const linksVersion, linkBytes = 2, 16
