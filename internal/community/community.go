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

// History returns the follows of every account, and a day of activity up to now.
func (c *Community) History(now time.Time) (events []codecs.Event) {
	start := now.Add(-24 * time.Hour)
	for _, account := range c.Accounts {
		for range 15 {
			events = append(events, c.event(account, codecs.Follow, c.favour(c.Accounts), start))
		}
	}
	for at := start; at.Before(now); at = at.Add(time.Duration(c.random.Int64N(int64(time.Minute)))) {
		events = append(events, c.Next(at))
	}
	return events
}

// Next returns one more event.
func (c *Community) Next(at time.Time) codecs.Event {
	actor, roll := c.Accounts[c.random.IntN(len(c.Accounts))], c.random.IntN(100)
	if roll >= 35 && len(c.posts) > 0 {
		verb := codecs.Like
		if roll >= 90 {
			verb = codecs.Share
		}
		return c.event(actor, verb, c.favour(c.posts), at)
	}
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
