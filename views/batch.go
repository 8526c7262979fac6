package views

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/posts"
)

// A page decides on its candidates a batch at a time. Each step is one call of the [fetcher], for the whole batch:
//
//  1. the posts;
//  2. the shares or comments, under the posts that stand;
//  3. the accounts that made them;
//  4. the ties between those accounts and the reader, and between each other. Now visibility is known;
//  5. the reader's likes and shares of the visible posts.
//
// A step asks only for what the cards in hand do not say, and is skipped if that is nothing. A post's card links to its author's
// and lists its few fans, and a reader's card lists the reader's ties. So a warm page of plain posts makes only the first call.

// candidate is a post, share or comment that may get a place on a page.
type candidate struct {
	// ref names the post, and the sharer for a share. comment is a comment's id.
	ref     codecs.Ref
	comment string

	// post and reply are fetched unless the caller has set them. reply is the share or the comment.
	post            *postCard
	reply           *posts.Post
	author, replier party
	// between holds the replier's ties to the author, and the reverse, as far as blocks go.
	between  [2]uint64
	reaction uint64
	visible  bool
}

// party is an account that has a part in a candidate. Its id is empty if there is none, or nothing more need be known.
type party struct {
	id   string
	card *accountCard
	// out holds the reader's ties to the account, and in the reverse, as far as blocks go.
	out, in uint64
}

// purpose says what a batch is decided for.
type purpose int

const (
	// forVisibility asks only whether the reader may see each candidate.
	forVisibility purpose = iota
	// forEntries also asks that each ref be current, and fetches what an [Entry] needs.
	forEntries
	// forTimeline also asks that the reader be, or follow, the account that posted or shared.
	forTimeline
)

// maxBatch bounds the candidates of one batch.
const maxBatch = 256

// batch is the memory in which one read decides on its candidates.
type batch struct {
	viewer
	purpose purpose
	// wanted is how many more candidates the read is looking for, and skipped how many it has passed over.
	wanted, skipped int

	candidates []candidate
	replies    []posts.Post
	posts      []lookup[string, *postCard]
	shares     []lookup[pair, posts.Post]
	comments   []lookup[string, posts.Post]
	accounts   []lookup[string, *accountCard]
	ties       []lookup[pair, uint64]
	reactions  []lookup[*postCard, uint64]
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// newBatch returns a batch for a read that looks for some number of candidates. The caller must release it.
func (v viewer) newBatch(purpose purpose, wanted int) *batch {
	b := batches.Get().(*batch)
	b.viewer, b.purpose, b.wanted, b.skipped = v, purpose, wanted, 0
	return b
}

func (b *batch) release() {
	b.viewer = viewer{}
	batches.Put(b)
}

// size is how many candidates the next batch should have. It grows with those that were passed over, so a read that refuses most
// of them still needs few batches.
func (b *batch) size() int { return min(max(b.wanted, 1)+b.skipped, maxBatch) }

// reset starts a batch of n zero candidates.
func (b *batch) reset(n int) []candidate {
	b.candidates = slices.Grow(b.candidates[:0], n)[:n]
	clear(b.candidates)
	return b.candidates
}

// each decides on n refs and visits them in order, until visit returns more as false. A candidate is good only during its visit.
func (b *batch) each(ctx context.Context, n int, ref func(i int) *codecs.Ref, visit func(i int, c *candidate) (taken, more bool)) error {
	for from := 0; from < n; from += len(b.candidates) {
		for i := range b.reset(min(n-from, b.size())) {
			b.candidates[i].ref = *ref(from + i)
		}
		if err := b.decide(ctx); err != nil {
			return err
		}
		for i := range b.candidates {
			switch taken, more := visit(from+i, &b.candidates[i]); {
			case !more:
				return nil
			case taken:
				b.wanted--
			default:
				b.skipped++
			}
		}
	}
	return nil
}

// decide takes all five steps, and sets each candidate's visible.
func (b *batch) decide(ctx context.Context) error {
	if err := b.fetchItems(ctx); err != nil {
		return err
	}
	if err := b.fetchParties(ctx); err != nil {
		return err
	}
	for i := range b.candidates {
		c := &b.candidates[i]
		c.visible = c.author.id != "" && b.maySee(c, b.purpose == forTimeline)
		if !c.visible || b.purpose == forVisibility || b.card == nil {
			continue
		}
		var known bool
		c.reaction, known = c.post.reactionOf(b.card)
		if !known {
			b.reactions = append(b.reactions, lookup[*postCard, uint64]{c.post, &c.reaction})
		}
	}
	unknown := b.reactions
	b.reactions = unknown[:0]
	if len(unknown) == 0 {
		return nil
	}
	return b.feeds.fetcher.reactions(ctx, b.reader, unknown)
}

// fetch makes one call for some lookups, if there are any, and empties the list.
func fetch[L any](ctx context.Context, b *batch, lookups *[]L, call func(fetcher, context.Context, []L) error) error {
	all := *lookups
	if len(all) == 0 {
		return nil
	}
	*lookups = all[:0]
	return call(b.feeds.fetcher, ctx, all)
}

// fetchItems takes steps 1 and 2. It names the parties of the candidates that stand.
func (b *batch) fetchItems(ctx context.Context) error {
	for i := range b.candidates {
		if c := &b.candidates[i]; c.post == nil {
			b.posts = append(b.posts, lookup[string, *postCard]{c.ref.PostID, &c.post})
		}
	}
	if err := fetch(ctx, b, &b.posts, fetcher.posts); err != nil {
		return err
	}
	b.replies = slices.Grow(b.replies[:0], len(b.candidates)) // Candidates point into it, so it must not move.
	hasReplies := false
	for i := range b.candidates {
		c := &b.candidates[i]
		switch {
		case !b.stands(&c.post.Post) || b.discovering && c.post.Visibility == codecs.Unlisted:
			c.reply = nil
		case c.ref.Sharer != "":
			c.reply = b.newReply()
			b.shares = append(b.shares, lookup[pair, posts.Post]{pair{c.ref.PostID, c.ref.Sharer}, c.reply})
		case c.comment != "":
			c.reply = b.newReply()
			b.comments = append(b.comments, lookup[string, posts.Post]{c.comment, c.reply})
		case c.reply == nil && b.isCurrent(c, &c.post.Event):
			c.author.id = c.post.ActorID
		}
		hasReplies = hasReplies || c.reply != nil
	}
	if !hasReplies {
		return nil
	}
	if err := errors.Join(fetch(ctx, b, &b.shares, fetcher.shares), fetch(ctx, b, &b.comments, fetcher.comments)); err != nil {
		return err
	}
	for i := range b.candidates {
		if c := &b.candidates[i]; c.reply != nil && b.stands(c.reply) && b.isCurrent(c, &c.reply.Event) {
			c.author.id, c.replier.id = c.post.ActorID, c.reply.ActorID
		}
	}
	return nil
}

func (b *batch) newReply() *posts.Post {
	b.replies = b.replies[:len(b.replies)+1]
	return &b.replies[len(b.replies)-1]
}

// isCurrent reports whether a ref names what has been fetched for it. Another id there is a later share, or the post that
// claimed the id first.
func (b *batch) isCurrent(c *candidate, e *codecs.Event) bool {
	return b.purpose == forVisibility || e.ActivityID == c.ref.ActivityID && e.PublishAt == c.ref.At
}

// fetchParties takes steps 3 and 4.
func (b *batch) fetchParties(ctx context.Context) error {
	for i := range b.candidates {
		c := &b.candidates[i]
		if c.author.id == "" {
			continue
		}
		if c.post != nil {
			c.author.card = c.post.author.Load()
		}
		if c.author.card == nil || !c.author.card.fresh() {
			b.accounts = append(b.accounts, lookup[string, *accountCard]{c.author.id, &c.author.card})
		}
		if c.replier.id != "" {
			b.accounts = append(b.accounts, lookup[string, *accountCard]{c.replier.id, &c.replier.card})
		}
	}
	if err := fetch(ctx, b, &b.accounts, fetcher.accounts); err != nil {
		return err
	}
	for i := range b.candidates {
		c := &b.candidates[i]
		if c.author.id == "" {
			continue
		}
		if c.post != nil && c.post.author.Load() != c.author.card {
			c.post.author.Store(c.author.card)
		}
		b.wantTies(&c.author)
		if c.replier.id != "" {
			b.wantTies(&c.replier)
			b.wantBlock(&c.replier, c.author.id, &c.between[0])
			b.wantBlock(&c.author, c.replier.id, &c.between[1])
		}
	}
	return fetch(ctx, b, &b.ties, fetcher.ties)
}

// wantTies asks for the ties between the reader and an account.
func (b *batch) wantTies(p *party) {
	switch {
	case b.card == nil || p.id == b.reader:
		return
	case b.card.ties != nil:
		p.out = b.card.tieTo(p.card.hash)
	default:
		b.ties = append(b.ties, lookup[pair, uint64]{pair{b.reader, p.id}, &p.out})
	}
	b.wantBlock(p, b.reader, &p.in)
}

// wantBlock asks for an account's ties to another, unless it blocks nobody.
func (b *batch) wantBlock(from *party, to string, into *uint64) {
	if from.card.blocker {
		b.ties = append(b.ties, lookup[pair, uint64]{pair{from.id, to}, into})
	}
}

// standings takes steps 3 and 4 for bare accounts, and returns the standing of each.
func (v viewer) standings(ctx context.Context, accounts ...string) ([]standing, error) {
	b := v.newBatch(forVisibility, len(accounts))
	defer b.release()
	for i := range b.reset(len(accounts)) {
		b.candidates[i].author.id = accounts[i]
	}
	if err := b.fetchParties(ctx); err != nil {
		return nil, err
	}
	all := make([]standing, len(accounts))
	for i := range all {
		if p := &b.candidates[i].author; p.id != "" {
			all[i] = b.standingOf(p)
		}
	}
	return all, nil
}

// decideOne is a batch of one candidate. The result has no reply.
func (v viewer) decideOne(ctx context.Context, purpose purpose, c candidate) (candidate, error) {
	b := v.newBatch(purpose, 1)
	defer b.release()
	b.reset(1)[0] = c
	err := b.decide(ctx)
	c = b.candidates[0]
	c.reply = nil
	return c, err
}
