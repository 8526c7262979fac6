package feedtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Accounts are the accounts of random histories. Some have characters that mean something in keys and queries.
var Accounts = []string{"a", "ab", "b", "c", "d", "e", "f", "g", "用户", "Zoë", "{x}", `*:"y" OR 1`, "https://example.org/u/1", "7"}

// commonTag is on some posts of every history.
const commonTag = "标签"

var verbs = strings.Fields(strings.Repeat("post follow ", 10) + strings.Repeat("share edit ", 4) +
	strings.Repeat("like comment unfollow ", 3) + "unlike unshare delete view block unblock unblock mute unmute unmute x-poke " +
	"protect unprotect hide unhide suspend unsuspend unsuspend")

// History returns a shuffled history with repeats, many ties in time, events that come before their posts, and a few
// that claim another's id.
func History(random *rand.Rand, size int) []Event {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	start := time.Now().UTC().Truncate(time.Second).Add(-time.Hour)
	var events, posts, replies []Event
	for n := range size {
		e := Event{ActivityID: fmt.Sprint("e", n), ActorID: pick(Accounts), Verb: pick(verbs)}
		e.PublishAt = start.Add(time.Duration(random.IntN(size/6+1)) * time.Microsecond)
		switch base := strings.TrimPrefix(e.Verb, "un"); {
		case n%400 == 200:
			e.Verb, e.ActorID = "erase", pick(Accounts[len(Accounts)-3:])
		case base == "protect":
		case base == "suspend":
			e.ObjectID = pick(Accounts[len(Accounts)-5:])
		case base == "follow" || base == "block" || base == "mute":
			e.ObjectID = pick(Accounts)
		case e.Verb == "post" || len(posts) == 0:
			e.Verb, e.ObjectID = "post", pick([]string{e.ActivityID, fmt.Sprint("p", n)})
			if random.IntN(20) == 0 && len(posts) > 0 {
				e.ObjectID = posts[random.IntN(len(posts))].ObjectID
			} else if random.IntN(5) == 0 && len(replies) > 0 { // As with serial keys, a comment or share has this id too.
				twin := replies[random.IntN(len(replies))]
				e.ObjectID, e.ActorID = twin.ActivityID, pick([]string{e.ActorID, twin.ActorID})
			}
			posts = append(posts, e)
		default:
			post := posts[random.IntN(min(len(posts), 1+random.IntN(size)))]
			e.ObjectID = post.ObjectID
			if isChange(e) {
				aim(random, &e, post, replies, posts)
			}
		}
		switch e.Verb {
		case "post", "edit":
			describe(random, &e)
		case "comment", "share":
			e.Content = new("about " + e.ObjectID)
		}
		if e.Verb == "comment" || e.Verb == "share" {
			replies = append(replies, e)
		}
		if random.IntN(50) == 0 {
			e.ActivityID = fmt.Sprint("e", random.IntN(size))
		}
		events = append(events, e)
	}
	leaveOutSomeTypes(random, events)
	for range size / 10 {
		events = append(events, events[random.IntN(size)])
	}
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

func isChange(e Event) bool {
	return slices.Contains([]string{"edit", "delete", "hide", "unhide"}, e.Verb)
}

// aim has a change name a post, or one of some comments and shares. Most are by an account that may make them.
func aim(random *rand.Rand, change *Event, item Event, replies, posts []Event) {
	if len(replies) > 0 && random.IntN(2) == 0 {
		item = replies[random.IntN(len(replies))]
		change.ObjectID = item.ActivityID
	}
	change.ObjectType = item.Verb
	switch random.IntN(6) {
	case 0:
	case 1:
		change.ActorID = posts[slices.IndexFunc(posts, func(post Event) bool { return post.ObjectID == item.ObjectID })].ActorID
	default:
		change.ActorID = item.ActorID
	}
}

// leaveOutSomeTypes takes the objectType off half of the changes whose id no two kinds of item claim.
func leaveOutSomeTypes(random *rand.Rand, events []Event) {
	kinds := map[string]map[string]bool{}
	for _, e := range events {
		id := map[string]string{"post": e.ObjectID, "comment": e.ActivityID, "share": e.ActivityID}[e.Verb]
		if kinds[id] == nil {
			kinds[id] = map[string]bool{}
		}
		kinds[id][e.Verb] = true
	}
	for i, e := range events {
		if len(kinds[e.ObjectID]) == 1 && random.IntN(2) == 0 {
			events[i].ObjectType = ""
		}
	}
}

func describe(random *rand.Rand, e *Event) {
	if random.IntN(2) == 0 {
		e.Content = new([]string{"", "<b>" + e.ActivityID + "</b>\n"}[min(random.IntN(4), 1)])
	}
	if random.IntN(3) == 0 {
		e.Tags = []string{e.ActivityID, commonTag}[:random.IntN(3)]
	}
	if random.IntN(4) == 0 {
		e.Meta = map[string]any{"by": e.ActivityID}
	}
	e.Visibility = []string{"", "", "", "public", "unlisted", "followers", "private"}[random.IntN(7)]
}
