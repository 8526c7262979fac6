package app

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/web"
)

// Letters are the first dead letters that match a filter, and how many do.
type Letters struct {
	Letters []topology.Letter `json:"letters"`
	Total   int               `json:"total"`
	// Last is the id of the newest, for the parameter through.
	Last int64 `json:"last"`
}

// Settled says how many dead letters have left the list, and which could not.
type Settled struct {
	Settled int                 `json:"settled"`
	Refused []topology.Replayed `json:"refused"`
}

const (
	defaultLetters, maxLetters = 100, 1000
	// lettersAtOnce keeps a question and its answers within one record.
	lettersAtOnce = 5000
)

// letterParameters declares the filters of dead letters, and one parameter more.
func letterParameters(own string) []string {
	return []string{web.Repeated("id"), "through", "processor", "cause", "from", "to", own}
}

// letterFilter reads the filters of dead letters. Each one that is given must match.
func letterFilter(params url.Values) (func(*topology.Letter) bool, error) {
	from, fromErr := time.Parse(time.RFC3339, cmp.Or(params.Get("from"), "0001-01-01T00:00:00Z"))
	to, toErr := time.Parse(time.RFC3339, cmp.Or(params.Get("to"), "9999-01-01T00:00:00Z"))
	through, err := strconv.ParseInt(cmp.Or(params.Get("through"), "9223372036854775807"), 10, 64)
	if err := cmp.Or(fromErr, toErr, err); err != nil {
		return nil, web.BadRequest("from and to must be RFC 3339 times, and through an id: %v", err)
	}
	processor, cause := params.Get("processor"), strings.ToLower(params.Get("cause"))
	return func(l *topology.Letter) bool {
		return (!params.Has("id") || slices.Contains(params["id"], strconv.FormatInt(l.ID, 10))) && l.ID <= through &&
			(processor == "" || l.Processor == processor) && strings.Contains(strings.ToLower(l.Cause), cause) && !l.Time.Before(from) && l.Time.Before(to)
	}, nil
}

func (in *Instance) eachLetter(ctx context.Context, params url.Values, visit func(topology.Letter)) error {
	matches, err := letterFilter(params)
	if err != nil {
		return err
	}
	for letter, err := range topology.Letters(ctx, in.live.Load().runtime) {
		if err != nil {
			return err
		} else if matches(&letter) {
			visit(letter)
		}
	}
	return nil
}

func (in *Instance) listLetters(r *http.Request, params url.Values) (list Letters, _ error) {
	limit, err := strconv.Atoi(cmp.Or(params.Get("limit"), strconv.Itoa(defaultLetters)))
	if err != nil || limit < 1 || limit > maxLetters {
		return list, web.BadRequest("limit must be from 1 to %d", maxLetters)
	}
	err = in.eachLetter(r.Context(), params, func(letter topology.Letter) {
		if !params.Has("id") { // One letter can hold megabytes.
			letter.Value, letter.Text = nil, strings.Clone(letter.Text[:min(len(letter.Text), maxValue)])
		}
		list.Total++
		list.Last = letter.ID
		if list.Total <= limit {
			list.Letters = append(list.Letters, letter)
		}
	})
	return list, err
}

// chosenLetters needs a filter, or all=true, so that a mistake does not settle everything.
func (in *Instance) chosenLetters(ctx context.Context, params url.Values) (ids []int64, _ error) {
	filtered := slices.ContainsFunc([]string{"id", "through", "processor", "cause", "from", "to"}, func(name string) bool { return params.Get(name) != "" })
	if !filtered && params.Get("all") != "true" {
		return nil, web.BadRequest("choose dead letters by id, processor, cause, from or to, or give all=true")
	}
	err := in.eachLetter(ctx, params, func(letter topology.Letter) { ids = append(ids, letter.ID) })
	return ids, err
}

func (in *Instance) dropLetters(r *http.Request, params url.Values) (Settled, error) {
	ids, err := in.chosenLetters(r.Context(), params)
	if err != nil || len(ids) == 0 {
		return Settled{}, err
	}
	return Settled{Settled: len(ids)}, topology.DropLetters(r.Context(), in.live.Load().runtime, ids...)
}

func replayLetters(ctx context.Context, g *Generation, ids []int64) ([]topology.Replayed, error) {
	return g.Runtime().Replay(ctx, ids...)
}

func (in *Instance) replayLetters(r *http.Request, params url.Values) (done Settled, err error) {
	ids, err := in.chosenLetters(r.Context(), params)
	if err != nil {
		return done, err
	}
	defer func() { err = cmp.Or(err, in.Refresh(r.Context())) }() // A letter may have been a write to a cache.
	for some := range slices.Chunk(ids, lettersAtOnce) {
		outcomes, err := in.replayWhereOwned(r.Context(), some)
		if err != nil {
			return done, err
		}
		for _, id := range some {
			if outcome, taken := outcomes[id]; taken && outcome.Refused == "" {
				done.Settled++
			} else {
				done.Refused = append(done.Refused, topology.Replayed{ID: id, Refused: cmp.Or(outcome.Refused, "no instance is running its partition: try again")})
			}
		}
	}
	return done, nil
}

// ownerPatience is how long a replay waits for a partition to have an owner. It has none for a moment after a start or a rebalance.
const ownerPatience = 15 * time.Second

// replayWhereOwned has each letter replayed by the instance that runs its partition, and returns the outcomes by id. A rebalance
// can cut that short, so it asks again for the letters that are still open.
func (in *Instance) replayWhereOwned(ctx context.Context, ids []int64) (map[int64]topology.Replayed, error) {
	outcomes, deadline := map[int64]topology.Replayed{}, time.Now().Add(ownerPatience)
	for {
		answers, askErr := in.questions.replay.Ask(ctx, ids)
		for _, answer := range answers {
			for _, outcome := range answer {
				outcomes[outcome.ID] = outcome
			}
		}
		ids = slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { _, taken := outcomes[id]; return taken })
		if len(ids) == 0 || time.Now().After(deadline) || !topology.Sleep(ctx, 500*time.Millisecond) {
			return outcomes, askErr
		}
		in.Log.Debug("asking again for a replay of dead letters", "error", askErr)
		open := map[int64]bool{}
		if err := in.eachLetter(ctx, nil, func(letter topology.Letter) { open[letter.ID] = true }); err != nil {
			return nil, err
		}
		for _, id := range ids {
			if !open[id] { // Its replay committed, although no answer came.
				outcomes[id] = topology.Replayed{ID: id}
			}
		}
	}
}
