package feedtest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// Accounts are the accounts of random histories. Some have characters that mean something in keys and queries.
var Accounts = []string{"a", "ab", "b", "c", "d", "e", "f", "g", "用户", "Zoë", "{x}", `*:"y" OR 1`, "https://example.org/u/1", "7"}

var verbs = strings.Fields(strings.Repeat("post follow ", 10) + strings.Repeat("share edit ", 4) +
	strings.Repeat("like comment unfollow ", 3) + "unlike unshare delete view block unblock unblock mute unmute unmute x-poke " +
	"protect unprotect hide unhide suspend unsuspend unsuspend")

// History returns a shuffled history with repeats, many ties in time, events that come before their posts, and a few
// that claim another's id.
func History(random *rand.Rand, size int) []Event {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	start := time.Now().UTC().Truncate(time.Second).Add(-time.Hour)
	var events, posts, comments []Event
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
			}
			posts = append(posts, e)
		default:
			post := posts[random.IntN(min(len(posts), 1+random.IntN(size)))]
			if len(comments) > 0 && random.IntN(3) == 0 && (base == "edit" || base == "delete" || base == "hide") {
				post = comments[random.IntN(len(comments))]
				post.ObjectID = post.ActivityID
			}
			if e.ObjectID = post.ObjectID; (e.Verb == "edit" || e.Verb == "delete") && random.IntN(5) > 0 {
				e.ActorID = post.ActorID
			}
		}
		switch e.Verb {
		case "post", "edit":
			describe(random, &e)
		case "comment", "share":
			e.Content = new("about " + e.ObjectID)
		}
		if e.Verb == "comment" {
			comments = append(comments, e)
		}
		if random.IntN(50) == 0 {
			e.ActivityID = fmt.Sprint("e", random.IntN(size))
		}
		events = append(events, e)
	}
	for range size / 10 {
		events = append(events, events[random.IntN(size)])
	}
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

func describe(random *rand.Rand, e *Event) {
	if random.IntN(2) == 0 {
		e.Content = new([]string{"", "<b>" + e.ActivityID + "</b>\n"}[min(random.IntN(4), 1)])
	}
	if random.IntN(3) == 0 {
		e.Tags = []string{e.ActivityID, "标签"}[:random.IntN(3)]
	}
	if random.IntN(4) == 0 {
		e.Meta = map[string]any{"by": e.ActivityID}
	}
	e.Visibility = []string{"", "", "", "public", "followers", "private"}[random.IntN(6)]
}
