package reco

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"html"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/processors/reco/top"
)

type like struct {
	user, item string
	at         time.Time // zero if the data has none
}

// dataset is likes, split in two.
type dataset struct {
	name        string
	train, test []like
	// posts has what is known of an item's post.
	posts map[string]feedtest.Event
	// enough is how many training likes a user needs to be judged.
	enough int
}

func byHash(name string, likes []like) *dataset {
	d := &dataset{name: name, enough: 5}
	for _, l := range likes {
		if crc32.ChecksumIEEE([]byte(l.user+":"+l.item))%5 == 0 {
			d.test = append(d.test, l)
		} else {
			d.train = append(d.train, l)
		}
	}
	return d
}

// byTime holds out the last fifth. An item is published when it is first liked, and those still to come are left out.
func byTime(name string, likes []like) *dataset {
	likes = slices.Clone(likes)
	slices.SortStableFunc(likes, func(a, b like) int { return a.at.Compare(b.at) })
	d := &dataset{name: name, enough: 5, train: likes[:len(likes)*4/5], posts: map[string]feedtest.Event{}}
	for _, l := range slices.Backward(d.train) {
		d.posts[l.item] = feedtest.Event{PublishAt: l.at}
	}
	d.test = slices.DeleteFunc(likes[len(d.train):], func(l like) bool { return d.posts[l.item].PublishAt.IsZero() })
	return d
}

var separators = strings.NewReplacer("::", "\t", ",", "\t")

// readLikes reads rows of user, item and optionally a rating and a Unix time, with "::", a tab or a comma between.
func readLikes(file string) (likes []like, _ error) {
	text, err := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(separators.Replace(line))
		if len(fields) < 2 {
			return nil, fmt.Errorf("%s, line %d: want a user and an item", file, len(likes)+1)
		}
		l := like{user: fields[0], item: fields[1]}
		if seconds, err := strconv.ParseInt(fields[len(fields)-1], 10, 64); err == nil && len(fields) == 4 {
			l.at = time.Unix(seconds, 0)
		}
		likes = append(likes, l)
	}
	return likes, err
}

// readMovies returns each movie's title as text and its genres as tags.
func readMovies(file string) (map[string]feedtest.Event, error) {
	text, err := os.ReadFile(file)
	posts := map[string]feedtest.Event{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimSpace(line), "::"); len(fields) == 3 {
			posts[fields[0]] = feedtest.Event{Content: &fields[1], Tags: strings.FieldsFunc(fields[2], func(r rune) bool { return r == '|' })}
		}
	}
	return posts, err
}

// core keeps the users with 25 likes of items that have 5.
func core(likes []like) []like {
	for before := 0; before != len(likes); {
		before = len(likes)
		users, items := map[string]int{}, map[string]int{}
		for _, l := range likes {
			users[l.user]++
			items[l.item]++
		}
		likes = slices.DeleteFunc(slices.Clone(likes), func(l like) bool { return users[l.user] < 25 || items[l.item] < 5 })
	}
	return likes
}

// generate draws likes from a model of 12 tastes and log-normal popularity, in random order. Users' counts are
// log-normal too, about a mean.
func generate(users, items int, mean float64) (likes []like) {
	const tastes = 12
	random := rand.New(rand.NewPCG(7, uint64(users)))
	traits := make([][tastes + 1]float64, items)
	for i := range traits {
		for t := range traits[i] {
			traits[i][t] = random.NormFloat64()
		}
	}
	for user := range users {
		taste := [tastes + 1]float64{1.4}
		for t := 1; t <= tastes; t++ {
			taste[t] = 0.9 * random.NormFloat64() / math.Sqrt(float64(t))
		}
		best := top.Best[int]{N: min(items/2, 20+int(mean*math.Exp(0.9*random.NormFloat64()-0.4)))}
		for i := range traits {
			appeal := 0.0
			for t, weight := range taste {
				appeal += weight * traits[i][t]
			}
			best.Offer(i, math.Exp(appeal)/random.ExpFloat64())
		}
		for _, item := range best.Items() {
			likes = append(likes, like{user: strconv.Itoa(user), item: strconv.Itoa(item.ID)})
		}
	}
	random.Shuffle(len(likes), func(i, j int) { likes[i], likes[j] = likes[j], likes[i] })
	return likes
}

var markup = regexp.MustCompile(`<[^>]*>`)

type row struct {
	ID          string `xml:"Id,attr"`
	PostTypeID  string `xml:"PostTypeId,attr"`
	ParentID    string `xml:"ParentId,attr"`
	OwnerUserID string `xml:"OwnerUserId,attr"`
	PostID      string `xml:"PostId,attr"`
	UserID      string `xml:"UserId,attr"`
	Title       string `xml:",attr"`
	Body        string `xml:",attr"`
	Tags        string `xml:",attr"`
}

// readQuestions takes a Stack Exchange dump's questions as posts. A user likes one by answering it, by making it a
// favourite or setting a bounty, or by commenting in its thread; the asker does not.
func readQuestions(dir string) (*dataset, error) {
	var rows []row
	for _, name := range []string{"Posts.xml", "Votes.xml", "Comments.xml"} {
		var file struct {
			Rows []row `xml:"row"`
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err = cmp.Or(err, xml.Unmarshal(text, &file)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		rows = append(rows, file.Rows...)
	}
	posts, thread, taken := map[string]feedtest.Event{}, map[string]string{}, map[like]bool{}
	var likes []like
	for _, r := range rows {
		l := like{user: r.UserID, item: thread[r.PostID]}
		switch r.PostTypeID {
		case "1":
			text := r.Title + " " + html.UnescapeString(markup.ReplaceAllString(r.Body, " "))
			posts[r.ID] = feedtest.Event{Content: &text, Tags: strings.FieldsFunc(r.Tags, func(r rune) bool { return r == '<' || r == '>' })}
			thread[r.ID], taken[like{user: r.OwnerUserID, item: r.ID}] = r.ID, true
		case "2":
			thread[r.ID], l = r.ParentID, like{user: r.OwnerUserID, item: r.ParentID}
		}
		if l.user != "" && l.item != "" && !taken[l] {
			likes, taken[l] = append(likes, l), true
		}
	}
	d := byHash("quantum, similar-text alone", likes)
	d.posts, d.enough = posts, 2
	return d, nil
}
