package reco

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/freshetfeed/freshet/processors/reco/top"
)

// depth is how many recommendations are judged.
const depth = 10

// matrix is a data set's training likes, both ways, and the users to judge.
type matrix struct {
	items         []string
	likes, likers map[string][]string
	held          map[string]map[string]bool
	judged        []string
}

func (d *dataset) matrix() *matrix {
	m := &matrix{likes: map[string][]string{}, likers: map[string][]string{}, held: map[string]map[string]bool{}}
	m.items = slices.Collect(maps.Keys(d.posts))
	for _, l := range d.train {
		m.likes[l.user], m.likers[l.item], m.items = append(m.likes[l.user], l.item), append(m.likers[l.item], l.user), append(m.items, l.item)
	}
	for _, l := range d.test {
		m.items = append(m.items, l.item)
		if len(m.likes[l.user]) < d.enough {
			continue
		}
		if m.held[l.user] == nil {
			m.held[l.user], m.judged = map[string]bool{}, append(m.judged, l.user)
		}
		m.held[l.user][l.item] = true
	}
	slices.Sort(m.items)
	m.items = slices.Compact(m.items)
	return m
}

// ndcg returns the mean NDCG of the lists that a model gives the judged users.
func (m *matrix) ndcg(list func(user string) []string) (mean float64) {
	for _, user := range m.judged {
		var gain, ideal float64
		for i, item := range list(user) {
			if m.held[user][item] {
				gain += 1 / math.Log2(float64(i+2))
			}
		}
		for i := range min(depth, len(m.held[user])) {
			ideal += 1 / math.Log2(float64(i+2))
		}
		mean += gain / ideal / float64(len(m.judged))
	}
	return mean
}

func (m *matrix) index(item string) int {
	i, _ := slices.BinarySearch(m.items, item)
	return i
}

// ranking makes a model of a function that scores all items.
func (m *matrix) ranking(score func(user string, scores []float64)) func(user string) []string {
	scores := make([]float64, len(m.items))
	return func(user string) (list []string) {
		clear(scores)
		score(user, scores)
		for _, item := range m.likes[user] {
			scores[m.index(item)] = 0
		}
		for _, item := range highest(scores, depth) {
			list = append(list, m.items[item.ID])
		}
		return list
	}
}

func highest(scores []float64, n int) []top.Item[int] {
	best := top.Best[int]{N: n}
	for i, score := range scores {
		best.Offer(i, score)
	}
	return best.Items()
}

func (m *matrix) chance() func(string) []string {
	random := rand.New(rand.NewPCG(1, 2))
	return m.ranking(func(_ string, scores []float64) {
		for i := range scores {
			scores[i] = random.Float64()
		}
	})
}

func (m *matrix) counts() []float64 {
	counts := make([]float64, len(m.items))
	for i, item := range m.items {
		counts[i] = float64(len(m.likers[item]))
	}
	return counts
}

func (m *matrix) popularity() func(string) []string {
	counts := m.counts()
	return m.ranking(func(_ string, scores []float64) { copy(scores, counts) })
}

// itemKNN has each liked item vote for its 100 nearest by cosine, with a shrink of 20.
func (m *matrix) itemKNN() func(string) []string {
	rows := map[string][]int{}
	for user, items := range m.likes {
		for _, item := range items {
			rows[user] = append(rows[user], m.index(item))
		}
	}
	counts, nearest, shared := m.counts(), make([][]top.Item[int], len(m.items)), make([]float64, len(m.items))
	for i, item := range m.items {
		clear(shared)
		for _, user := range m.likers[item] {
			for _, j := range rows[user] {
				shared[j]++
			}
		}
		shared[i] = 0
		for j, both := range shared {
			if both > 0 {
				shared[j] /= math.Sqrt(counts[i]*counts[j]) + 20
			}
		}
		nearest[i] = highest(shared, 100)
	}
	return m.ranking(func(user string, scores []float64) {
		for _, i := range rows[user] {
			for _, neighbour := range nearest[i] {
				scores[neighbour.ID] += neighbour.Score
			}
		}
	})
}
