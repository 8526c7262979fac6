package reco

import (
	"strconv"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/reco/similar"
	"github.com/freshetfeed/freshet/topology"
)

// JournalSize is how many entries each partition's journal keeps.
const JournalSize = 1 << 14

var (
	// Cards holds what each post is about, under its [Key].
	Cards = topology.NewTable("reco-cards", codecs.Binary[Card]())
	// Journal is a ring, for each partition, of the cards that were written last, under [Slot]. It lets every instance
	// keep an index of them in memory.
	Journal = topology.NewTable("reco-journal", codecs.Binary[Entry]())
	// JournalEnds holds the number of the last entry of each partition's journal, under the partition's number.
	JournalEnds = topology.NewTable("reco-journal-ends", topology.Int64)
)

// Card is a post as recall sees it. It holds none of its text, and a deleted post's holds no features.
type Card struct {
	PostID string
	Author Key
	At     codecs.Time
	// Entry is the number of the journal's entry for this version.
	Entry int64
	similar.Features
}

// Wire implements [codecs.Wired].
func (c *Card) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Text(w, &c.PostID)
	codecs.Int(w, &c.Author)
	codecs.Int(w, &c.At)
	codecs.Int(w, &c.Entry)
	codecs.Text(w, &c.Terms)
	codecs.Text(w, &c.Sketch)
	codecs.Int(w, &c.Dimensions)
	w.Require(c.Valid())
}

// Entry says that a post's card was written. Each partition numbers its entries from 1.
type Entry struct {
	Number int64
	Post   Key
}

// Wire implements [codecs.Wired].
func (e *Entry) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &e.Number)
	codecs.Int(w, &e.Post)
}

// Slot returns the key of an entry in the [Journal].
func Slot(partition string, number int64) string {
	return codecs.Pair(partition, strconv.FormatInt(number%JournalSize, 10))
}

func describe(ctx *topology.Context, id string, post posts.Post) error {
	key, partition := KeyOf(id), strconv.Itoa(int(ctx.Partition()))
	card := Card{PostID: id, Author: KeyOf(post.ActorID), At: post.PublishAt, Entry: JournalEnds.Get(ctx, partition) + 1}
	if !post.Deleted {
		card.Features = similar.Describe(post.Content, post.Tags, post.Embedding)
	}
	Cards.Set(ctx, key.Row(), card)
	Journal.Set(ctx, Slot(partition, card.Entry), Entry{card.Entry, key})
	JournalEnds.Set(ctx, partition, card.Entry)
	return nil
}
