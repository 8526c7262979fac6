package views

import (
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/maypok86/otter/v2"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/memo"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/posts"
	"github.com/freshetfeed/freshet/processors/tiers"
	"github.com/freshetfeed/freshet/processors/totals"
	"github.com/freshetfeed/freshet/topology"
)

// A card is what reads need to know about one post or account, decoded once and kept in memory.
//
// Every card is outdated in the same way. It takes a [topology.Stamp] of each key before it reads the key, and is used only while
// all of its stamps are fresh. So a card is never older than the views.
type card interface {
	fresh() bool
	bytes() int
}

// cardBytes is about what a card takes beside its text, and refBytes what a ref takes with its ids.
const cardBytes, refBytes = 250, 120

// newCache returns a cache that keeps what is used most, within a budget of bytes.
func newCache[V interface{ bytes() int }](budget int) *otter.Cache[string, V] {
	return otter.Must(&otter.Options[string, V]{
		MaximumWeight: uint64(max(budget, 1<<20)),
		Weigher:       func(key string, v V) uint32 { return uint32(cardBytes + len(key) + v.bytes()) },
	})
}

// cardCache holds one kind of card, by id.
type cardCache[C card] struct {
	cache *otter.Cache[string, C]
	load  func(id string) (C, error)
}

func newCardCache[C card](budget int, load func(string) (C, error)) cardCache[C] {
	return cardCache[C]{newCache[C](budget), load}
}

// get returns a fresh card, and loads it if need be.
func (cards cardCache[C]) get(id string) (C, error) {
	c, found := cards.cache.GetIfPresent(id)
	if found && c.fresh() {
		return c, nil
	}
	id = strings.Clone(id) // It may be a part of a much longer string.
	c, err := cards.load(id)
	if err == nil {
		cards.cache.Set(id, c)
	}
	return c, err
}

type cardCaches struct {
	posts    cardCache[*postCard]
	accounts cardCache[*accountCard]
	readers  cardCache[*readerCard]
	pulled   cardCache[*pulledCard]
}

// makeCaches divides a budget of bytes among the cards, the heads of timelines and the frozen orders.
func (f *Feeds) makeCaches(budget int) {
	cards := budget * 13 / 16
	f.cards = cardCaches{
		posts:    newCardCache(cards*5/8, f.loadPost),
		accounts: newCardCache(cards/8, f.loadAccount),
		readers:  newCardCache(cards/8, f.loadReader),
		pulled:   newCardCache(cards/8, f.loadPulled),
	}
	f.heads, f.orders = newCache[*head](budget/8), orderStore{newCache[*Order](budget / 16), f.cache, f.log}
	f.recent = memo.NewLists[[]codecs.Ref](nil)
}

// postCard is a post, which may be the zero one, with its totals.
type postCard struct {
	stamps [2]topology.Stamp
	author atomic.Pointer[accountCard]
	json   []byte // the members of its entry, but for viewer
	totals totals.Totals
	fans   fans
	posts.Post
}

func (c *postCard) fresh() bool { return c.stamps[0].Fresh() && c.stamps[1].Fresh() && c.fans.fresh() }
func (c *postCard) bytes() int  { return cardBytes + 2*len(c.json) }

func (f *Feeds) loadPost(id string) (*postCard, error) {
	c := &postCard{stamps: [2]topology.Stamp{f.posts.Stamp(id), f.totals.Stamp(id)}}
	var postErr, totalsErr error
	c.Post, postErr = f.posts.Get(id)
	c.totals, totalsErr = f.totals.Get(id)
	if c.Stands() {
		var scratch [1024]byte
		c.json = slices.Clone(appendTotals(c.AppendFields(scratch[:0]), c.totals))
	}
	return c, errors.Join(postErr, totalsErr)
}

// accountCard is what matters about an account to anyone who looks at it.
type accountCard struct {
	stamps                       [2]topology.Stamp
	hash                         uint64
	protected, silenced, blocker bool
}

func (c *accountCard) fresh() bool { return c.stamps[0].Fresh() && c.stamps[1].Fresh() }
func (c *accountCard) bytes() int  { return 0 }

func (f *Feeds) loadAccount(id string) (*accountCard, error) {
	c := &accountCard{stamps: [2]topology.Stamp{f.statuses.Stamp(id), f.accounts.Stamp(id)}, hash: hashOf(id)}
	status, statusErr := f.statuses.Get(id)
	sum, err := f.accounts.Get(id)
	c.protected, c.silenced, c.blocker = status.Protected.On, status.Silenced(), sum.Blocking > 0
	return c, errors.Join(statusErr, err)
}

// The kinds of tie, in the low bits of a hash of the other account's id. The seed is secret, and the other 61 bits make a
// mix-up less likely than a fault of the machine.
const (
	follows uint64 = 1 << iota
	blocks
	mutes
	tieBits = follows | blocks | mutes
)

var idSeed = maphash.MakeSeed()

func hashOf(id string) uint64 { return maphash.String(idSeed, id) &^ tieBits }

func bitsOf(tie graph.Tie) (bits uint64) {
	for i, s := range []codecs.Switch{tie.Follow, tie.Block, tie.Mute} {
		if s.On {
			bits |= 1 << i
		}
	}
	return bits
}

// maxCardTies bounds the time to make a reader's card. With more ties, each is looked up by itself.
const maxCardTies = 1000

// readerCard is an account as a reader.
type readerCard struct {
	stamps    [3]topology.Stamp
	hash      uint64
	following int
	period    tiers.ActivePeriod
	token     string   // see readerState
	ties      []uint64 // in order; nil if there are too many
	pulled    atomic.Pointer[pulledFollows]
}

func (c *readerCard) fresh() bool {
	return c.stamps[0].Fresh() && c.stamps[1].Fresh() && c.stamps[2].Fresh()
}
func (c *readerCard) bytes() int { return 8 * cap(c.ties) }

func (f *Feeds) loadReader(id string) (*readerCard, error) {
	c := &readerCard{stamps: [3]topology.Stamp{f.ties.Stamp(id), f.accounts.Stamp(id), f.active.Stamp(id)}, hash: hashOf(id)}
	period, active, periodErr := f.active.Find(id)
	sum, err := f.accounts.Get(id)
	c.period, c.following = period, sum.Following
	if active {
		c.token = fmt.Sprintf("%x.%x.%x", f.era, period.Since, sum.Begun)
	}
	if err = errors.Join(err, periodErr); err != nil || sum.Following > maxCardTies {
		return c, err
	}
	prefix, seen := codecs.Pair(id, ""), 0
	c.ties = make([]uint64, 0, sum.Following)
	err = f.ties.Scan(prefix, "", func(key string, tie graph.Tie) bool {
		if bits := bitsOf(tie); bits != 0 {
			c.ties = append(c.ties, hashOf(key[len(prefix):])|bits)
		}
		seen++
		return seen <= 2*maxCardTies
	})
	slices.Sort(c.ties)
	if seen > 2*maxCardTies {
		c.ties = nil
	}
	return c, err
}

// tieTo returns what the reader has done about the account with some hash. The card must list its ties.
func (c *readerCard) tieTo(hash uint64) (bits uint64) {
	if i, _ := slices.BinarySearch(c.ties, hash); i < len(c.ties) && c.ties[i]&^tieBits == hash {
		return c.ties[i] & tieBits
	}
	return 0
}
