// Package recommend makes a reader's recommendations: sources recall posts, the filter drops those that may not be
// shown, and a variant's weights rank the rest.
package recommend

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/graph"
	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
)

// Source is one way of finding posts for a reader.
type Source struct {
	// Name is what an entry's reasons, and the weights in the settings, call it. An extension's begins with "x-".
	Name string
	// Weight is what its best post adds to the personal score, unless the settings give another. At 0 it is not asked.
	Weight float64
	// Recall offers posts, best first, with scores above 0 on any scale, until offer returns false. It need not filter
	// them. It is called for every first page, on many goroutines. If it fails, the error is logged and the page is
	// made from what has been offered.
	Recall func(ctx context.Context, reader *Reader, offer Offer) error
}

// Offer takes a post from a source, and reports whether more are wanted.
type Offer func(postID string, score float64) (more bool)

// Engine answers reads of recommendations. It is safe for concurrent use.
type Engine struct {
	feeds    *views.Feeds
	host     topology.Host
	log      *slog.Logger
	sources  []Source
	variants []Variant
	content  content
	exposed  exposures

	ties                             *topology.View[graph.Tie]
	histories                        *topology.View[reco.History]
	likes, likers, authored          *topology.View[reco.Recent[reco.Key]]
	lengths, likeCounts, journalEnds *topology.View[int64]
	rejecters                        *topology.View[reco.Accounts]
	cards                            *topology.View[reco.Card]
	journal                          *topology.View[reco.Entry]
	sums                             *topology.View[reco.Sums]
}

// Open returns the recommendations of a topology that has [reco.Parts].
func Open(ctx context.Context, host topology.Host, feeds *views.Feeds, settings Settings, log *slog.Logger) (*Engine, error) {
	e := &Engine{feeds: feeds, host: host, log: log, sources: slices.Clone(standard), variants: settings.resolved()}
	errs := [13]error{settings.Check()}
	e.ties, errs[1] = graph.Ties.View(host)
	e.histories, errs[2] = reco.Histories.View(host)
	e.likes, errs[3] = reco.Likes.View(host)
	e.likers, errs[4] = reco.Likers.View(host)
	e.authored, errs[5] = reco.Authored.View(host)
	e.likeCounts, errs[6] = reco.LikeCounts.View(host)
	e.journalEnds, errs[7] = reco.JournalEnds.View(host)
	e.rejecters, errs[8] = reco.Rejecters.View(host)
	e.cards, errs[9] = reco.Cards.View(host)
	e.journal, errs[10] = reco.Journal.View(host)
	e.sums, errs[11] = reco.VariantSums.View(host)
	e.lengths, errs[12] = reco.Lengths.View(host)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	e.exposed.start(ctx, host, log)
	return e, nil
}

// Close writes the exposures that are waiting.
func (e *Engine) Close() error {
	e.exposed.close()
	return nil
}

// Add adds a source. It must be called before any read, as an extension's Routes is.
func (e *Engine) Add(source Source) error {
	switch {
	case !strings.HasPrefix(source.Name, customPrefix) || !validName.MatchString(source.Name):
		return fmt.Errorf("%q cannot name a recall source: begin with %q, and %s", source.Name, customPrefix, nameRule)
	case slices.ContainsFunc(e.sources, func(s Source) bool { return s.Name == source.Name }):
		return fmt.Errorf("there are two recall sources named %s", source.Name)
	case source.Recall == nil || !validWeight(source.Weight):
		return fmt.Errorf("recall source %s needs a Recall function and a weight %s", source.Name, weightRule)
	}
	e.sources = append(e.sources, source)
	return nil
}

// Page returns a page of a reader's recommendations, and logs it as an exposure.
func (e *Engine) Page(ctx context.Context, q views.Query) (views.Page, error) {
	variant := assign(e.variants, q.Reader)
	page, err := e.feeds.RankedPage(ctx, views.Ranking{
		Name: "reco",
		Order: func(ctx context.Context) (*views.Order, error) {
			places, err := e.rank(ctx, q.Reader, variant.Weights)
			if err != nil {
				return nil, err
			}
			return views.NewOrder(places, struct {
				Variant string `json:"variant"`
			}{variant.Name})
		},
		Keep: func(entry *views.Entry) (bool, error) { return e.allowed(q.Reader, &entry.Event) },
	}, q)
	if err == nil && len(page.Entries) > 0 {
		exposure := reco.Exposure{Variant: variant.Name}
		for i := range page.Entries {
			exposure.PostIDs = append(exposure.PostIDs, page.Entries[i].ObjectID)
		}
		e.exposed.add(q.Reader, exposure)
	}
	return page, err
}

// allowed is the filter, for a post that the reader may see.
func (e *Engine) allowed(reader string, post *codecs.Event) (bool, error) {
	if seen, err := e.seen(reader, post.ObjectID); seen || err != nil || post.ActorID == reader || post.Visibility == codecs.Unlisted {
		return false, err
	}
	frozen, err := e.feeds.Frozen(post.ObjectID)
	return !frozen, err
}

func (e *Engine) seen(reader, postID string) (bool, error) {
	history, err := e.histories.Get(codecs.Pair(reader, postID))
	_, seen := history.Seen()
	return seen, err
}
