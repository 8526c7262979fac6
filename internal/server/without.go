package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/api"
	"github.com/freshetfeed/freshet/views/textsearch"
)

// A feature that is left out hears of no delete or erasure, so nothing that it has stored may stay.

// leaveOut has a generation replaced by the next if it holds state of a feature that is now left out.
func (c *core) leaveOut(a *api.API) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// Search has no state but the index, which is replaced by itself.
	features := slices.DeleteFunc(slices.Clone(c.in.Options.Without), func(name string) bool { return name == textsearch.Name })
	hasRun, err := c.in.Board.LeaveOut(ctx, a.Number, features)
	if hasRun && err == nil {
		a.Go(func(ctx context.Context) { c.replaceOnceLive(ctx, a.Number) })
	}
	return err
}

func (c *core) replaceOnceLive(ctx context.Context, generation int) {
	for topology.Sleep(ctx, time.Second) {
		plan := c.in.Board.Plan()
		if plan.Live != generation || plan.Building != 0 || !c.in.Roster.Leads() {
			continue
		}
		c.in.Log.Info("deriving all state again, to delete that of the features which are left out", "generation", plan.Next())
		if err := c.in.Board.Build(ctx, plan.Next()); err != nil {
			c.in.Log.Warn("could not begin the rebuild; trying again", "error", err)
		}
	}
}

// requireUnusedWebhooks refuses to do without webhooks once there has been one. What waits for them outlasts generations,
// holds text, and expires only while they run.
func (c *core) requireUnusedWebhooks(ctx context.Context) error {
	end, err := webhooks.Changes.End(ctx, c.in.Shared, "")
	if end > 0 {
		return errors.New("--without webhooks: this namespace has had a webhook, and only that feature removes the events that waited for it: keep the feature, and delete the webhooks that you do not want")
	}
	return err
}
