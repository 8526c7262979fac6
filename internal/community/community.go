// Package community generates a small, lively community, for the demo.
package community

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/codecs"
)

var (
	animals = strings.Fields("otter heron trout beaver newt dipper marten crayfish mayfly kingfisher vole salmon egret pike curlew mink")
	places  = strings.Fields("weir ford millpond estuary gorge meadow spring rapids")
	topics  = strings.Fields("weather wildlife paddling photos")
	sayings = []string{
		"The water is rising fast at the %s.", "Morning mist over the %s.", "Who is coming to the %s tonight?",
		"First ice of the year on the %s.", "Counted eleven swans at the %s.", "A fallen tree is blocking the %s.",
		"The path to the %s is open again.", "Best light all week, down at the %s.",
	}
	replies = []string{"On my way.", "Thanks for the warning.", "I saw that too.", "Lovely."}
)

// Community makes events among a fixed set of accounts. A few are far more popular than the rest.
type Community struct {
	// Accounts lists the accounts, the most popular first.
	Accounts []string

	random *rand.Rand
	posts  []string
	count  int
}

// New returns a community whose events depend only on the seed and on the times that it is given.
func New(seed uint64) *Community {
	c := &Community{Accounts: animals[:len(animals):len(animals)], random: rand.New(rand.NewPCG(seed, 0))}
	for _, place := range places[:5] {
		for _, animal := range animals {
			c.Accounts = append(c.Accounts, place+"-"+animal)
		}
	}
	return c
}

// History returns the follows of every account, four quiet days, which give accounts a past that anti-cheat trusts, and
// a busy one up to now. It ends with some mischief.
func (c *Community) History(now time.Time) (events []codecs.Event) {
	const day = 24 * time.Hour
	start := now.Add(-5 * day)
	for _, account := range c.Accounts {
		for range 15 {
			events = append(events, c.event(account, codecs.Follow, c.favour(c.Accounts), start))
		}
	}
	for at := start; at.Before(now); {
		events = append(events, c.Next(at))
		pause := time.Minute
		if now.Sub(at) > day {
			pause *= 8
		}
		at = at.Add(time.Duration(c.random.Int64N(int64(pause))))
	}
	return append(events, c.mischief(now.Add(-10*time.Minute))...)
}

// mischief returns two posts with bought likes, for the review queue, and two changes to another's post, which become
// dead letters.
func (c *Community) mischief(at time.Time) (events []codecs.Event) {
	for i, text := range []string{"Miracle bait! Fish jump straight into the boat.", "Ten thousand followers by Friday. Ask me how."} {
		author := c.Accounts[len(c.Accounts)-1-i]
		advert := c.event(author, codecs.Post, fmt.Sprint("advert-", i+1), at)
		advert.Content = text
		events = append(events, advert, c.event(author, []codecs.Verb{codecs.Delete, codecs.Edit}[i], c.posts[len(c.posts)-1], at))
		if change := &events[len(events)-1]; change.Verb == codecs.Edit {
			change.Content, change.Given = text, change.Given|codecs.HasContent
		}
		for bot := range 120 / (i + 1) {
			events = append(events, c.event(fmt.Sprint("bot-", bot), codecs.Like, advert.ObjectID, at.Add(time.Duration(bot)*time.Second)))
		}
	}
	return events
}

// Anyone returns one of the accounts.
func (c *Community) Anyone() string { return c.Accounts[c.random.IntN(len(c.Accounts))] }

// Browse returns a reader's likes of some posts that they were shown. Each has the same chance, whatever chose it.
func (c *Community) Browse(reader string, posts []string, at time.Time) (likes []codecs.Event) {
	for _, post := range posts {
		if c.random.IntN(8) == 0 {
			likes = append(likes, c.event(reader, codecs.Like, post, at))
		}
	}
	return likes
}

// Next returns one more event.
func (c *Community) Next(at time.Time) codecs.Event {
	switch actor, roll := c.Anyone(), c.random.IntN(100); {
	case roll < 30 || len(c.posts) == 0:
		return c.post(at)
	case roll < 70:
		return c.event(actor, codecs.Like, c.favour(c.posts), at)
	case roll < 78:
		return c.event(actor, codecs.Share, c.favour(c.posts), at)
	case roll < 86:
		e := c.event(actor, codecs.Comment, c.favour(c.posts), at)
		e.Content = replies[c.random.IntN(len(replies))]
		return e
	case roll < 94:
		return c.event(actor, codecs.View, c.favour(c.posts), at)
	case roll < 96:
		return c.event(actor, codecs.Follow, c.favour(c.Accounts), at)
	default:
		return c.event(actor, codecs.Unfollow, c.Anyone(), at)
	}
}

func (c *Community) post(at time.Time) codecs.Event {
	e := c.event(c.favour(c.Accounts), codecs.Post, fmt.Sprint("post-", c.count), at)
	place, topic := places[c.random.IntN(len(places))], topics[c.random.IntN(len(topics))]
	e.Content, e.Tags, e.Scope = fmt.Sprintf(sayings[c.random.IntN(len(sayings))], place), []string{place, topic}, topic
	c.posts = append([]string{e.ObjectID}, c.posts[:min(len(c.posts), 49)]...)
	return e
}

// favour picks from a list, mostly near its front.
func (c *Community) favour(list []string) string {
	return list[int(float64(len(list))*c.random.Float64()*c.random.Float64())]
}

func (c *Community) event(actor string, verb codecs.Verb, object string, at time.Time) codecs.Event {
	c.count++
	return codecs.Event{
		ActivityID: fmt.Sprint("demo-", c.count), ActorID: actor, Verb: verb, ObjectID: object,
		PublishAt: codecs.TimeOf(at), Given: codecs.HasPublishAt,
	}
}
