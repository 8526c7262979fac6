package posts

import (
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

var (
	// waiting holds the changes that have no item yet, under Pair(object, activity).
	waiting = topology.NewTable("waiting-changes", codecs.Binary[waiter]())
	// askers has a key Pair(parent, comment) for each comment that must be told when what it names arrives.
	askers = topology.NewTable("parent-askers", topology.String)
	// awaited has a key for each id in those two tables, and for each post whose shares came before it. That spares
	// all other items some scans.
	awaited = topology.NewTable("awaited-items", topology.String)

	// notes go from one partition of the processor to another.
	notes = topology.NewStream("item-notes", codecs.Binary[note]())
)

func waitingRoom() topology.Option {
	return topology.Options(topology.Persist(waiting), topology.Persist(askers), topology.Persist(awaited))
}

// waiter is a change without a verdict.
type waiter struct {
	change codecs.Event
	// completeThrough is an event such that all which was received before it has arrived.
	completeThrough codecs.Event
	// withheld lists the kinds of item that stay hidden until the verdict.
	withheld []codecs.ObjectType
	reported bool // it has been dead-lettered as another's attempt
}

func (w *waiter) Wire(wire *codecs.Wire) {
	wire.Version(1)
	w.change.Wire(wire)
	w.completeThrough.Wire(wire)
	codecs.List(wire, &w.withheld, codecs.Text)
	codecs.Bool(wire, &w.reported)
}

// park leaves a change waiting. It withholds the candidates that were received after it, which must not show without it.
func park(ctx *topology.Context, w waiter, candidates []candidate) {
	w.withheld = nil
	for _, c := range candidates {
		if !c.receivedBy(&w.change) {
			kind, _ := c.Creates()
			w.withheld = append(w.withheld, kind)
		}
	}
	waiting.Set(ctx, changeKey(&w.change), w)
	awaited.Set(ctx, w.change.ObjectID, "")
}

// withhold hides the post and the comment with an id while a change withholds them, and otherwise leaves that to moderators.
func withhold(ctx *topology.Context, id string) {
	var held []codecs.ObjectType
	if awaited.Has(ctx, id) {
		for _, w := range waiting.Scan(ctx, codecs.Pair(id, "")) {
			held = append(held, w.withheld...)
		}
	}
	for _, table := range []*topology.Table[Post]{Posts, Comments} {
		old, found := table.Find(ctx, id)
		if !found {
			continue
		}
		kind, _ := old.Creates()
		item := old
		item.Hidden = slices.Contains(held, kind) || hidden.Get(ctx, itemKey(&old.Event)).On
		if item.Hidden != old.Hidden {
			store(ctx, table, old, item)
		}
	}
}

// arrived deals with all that has been waiting for an item with an id.
func arrived(ctx *topology.Context, id string) {
	if !awaited.Has(ctx, id) {
		return
	}
	awaited.Delete(ctx, id)
	for key := range askers.Scan(ctx, codecs.Pair(id, "")) {
		_, comment := codecs.Unpair(key)
		askers.Delete(ctx, key)
		tellParent(ctx, id, comment)
	}
	attribute.Start(ctx, codecs.Pair(id, ""))
	decideWaiting(ctx, id, nil)
}

func decideWaiting(ctx *topology.Context, id string, parent *codecs.Event) {
	for _, w := range waiting.Scan(ctx, codecs.Pair(id, "")) {
		decide(ctx, w, parent)
	}
	withhold(ctx, id)
}

// noteComplete tells the changes that wait for an id that all which was received before an event has arrived.
func noteComplete(ctx *topology.Context, id string, completeThrough codecs.Event) {
	for _, w := range waiting.Scan(ctx, codecs.Pair(id, "")) {
		if w.completeThrough.ReceivedBefore(completeThrough) {
			w.completeThrough = completeThrough
		}
		decide(ctx, w, nil)
	}
	withhold(ctx, id)
}

// tellParent tells a comment who wrote its post, since that account may delete it. If the post has not arrived, the
// comment is told so now, and told again when it does.
func tellParent(ctx *topology.Context, id, comment string) {
	parent, found := Posts.Find(ctx, id)
	if !found {
		askers.Set(ctx, codecs.Pair(id, comment), "")
		awaited.Set(ctx, id, "")
	}
	notes.Emit(ctx, comment, note{kind: parentIs, item: parent.WithoutText()})
}

// noteKind says what a note's key and item are. The numbers are stored.
type noteKind uint8

const (
	askParent    noteKind = iota // The item is a comment, and the key what it names.
	parentIs                     // The key is a comment, and the item what it names.
	applyToShare                 // The item is a share, and the key its post.
	oldShare                     // Likewise, for a share from before object types.
)

type note struct {
	kind         noteKind
	item, change codecs.Event
}

func (n *note) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &n.kind)
	n.item.Wire(w)
	n.change.Wire(w)
	w.Require(n.kind <= oldShare)
}

func handleNote(ctx *topology.Context, id string, n note) error {
	switch n.kind {
	case askParent:
		tellParent(ctx, id, n.item.ActivityID)
	case parentIs:
		decideWaiting(ctx, id, &n.item)
	case applyToShare:
		changeShare(ctx, n.item, n.change)
	case oldShare:
		upgradeShare(ctx, n.item)
	}
	return nil
}
