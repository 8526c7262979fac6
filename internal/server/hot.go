package server

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/processors/hot"
	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/rank"
)

// HotOptions are the flags of hot lists.
type HotOptions struct {
	Anticheat   string        `default:"on" enum:"on,off" help:"off gives every account weight 1 and freezes nothing."`
	HotWeights  []float64     `default:"1,2,3,0.1" help:"What a like, a comment, a share and a viewer add to a hot score."`
	HotHalfLife time.Duration `default:"6h" help:"The age at which a hot score has halved."`
	HotWindow   time.Duration `default:"168h" help:"How long a post stays in the hot lists."`
}

func (o HotOptions) check() error {
	switch {
	case len(o.HotWeights) != 4 || slices.ContainsFunc(o.HotWeights, func(w float64) bool { return !(w >= 0 && w <= 1e6) }):
		return errors.New("--hot-weights must be four numbers from 0 to 1000000: like,comment,share,viewer")
	case o.HotHalfLife < time.Minute:
		return errors.New("--hot-half-life must be at least 1m")
	case o.HotWindow <= 0:
		return errors.New("--hot-window must be above 0")
	}
	return nil
}

func hotFeature(o Options, c processors.Config) feature {
	settings := hot.Settings{Weights: [4]float64(o.Hot.HotWeights), HalfLife: o.Hot.HotHalfLife, Window: o.Hot.HotWindow, AntiCheat: o.Hot.Anticheat != "off"}
	return feature{parts: hot.Parts(settings, o.Partitions, c.Cache), open: func(ctx context.Context, s *stack) error {
		lists, err := rank.Open(ctx, s.Host, s.Feeds, settings, c.Cache, c.Index, s.log)
		if err != nil {
			return err
		}
		s.onClose(lists.Close)
		s.HandleHot(lists)
		s.run(func(ctx context.Context) { s.reconcileHourly(ctx, lists) })
		if o.embeddedRedis {
			s.carryOrders(ctx, c.Cache, filepath.Join(o.DataDir, "orders-v1"))
		}
		return nil
	}}
}

func (s *stack) reconcileHourly(ctx context.Context, lists *rank.Lists) {
	for {
		end := time.Now().Truncate(time.Hour).Add(time.Hour)
		if !topology.Sleep(ctx, time.Until(end)) {
			return
		} else if s.runtime != nil && !s.warm.Load() {
			continue
		}
		if err := lists.ReconcileHour(ctx, end); err != nil && ctx.Err() == nil {
			s.log.Warn("could not reconcile the hot lists; the next try is in an hour", "error", err)
		}
	}
}

// carryOrders takes the frozen orders in embedded Redis across a restart, so that their cursors stay good.
func (s *stack) carryOrders(ctx context.Context, redis *cache.Timelines, path string) {
	if saved, err := os.ReadFile(path); err == nil {
		if err := redis.LoadOrders(ctx, bytes.NewReader(saved)); err != nil {
			s.log.Warn("cursors of ranked lists from before the restart have expired", "error", err)
		}
	}
	s.onClose(func() error {
		var saved bytes.Buffer
		if err := redis.SaveOrders(context.WithoutCancel(ctx), &saved); err != nil {
			return err
		}
		return os.WriteFile(path, saved.Bytes(), 0o600)
	})
}
