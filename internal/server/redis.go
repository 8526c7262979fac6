package server

import (
	"context"
	"time"

	"github.com/freshetfeed/freshet/stores/cache"
	"github.com/freshetfeed/freshet/topology"
)

// expiriesEvery is the pause between two searches for keys without an expiry, and expiriesRetry that after one was not made.
const expiriesEvery, expiriesRetry = 10 * time.Minute, 30 * time.Second

// tryRedis refuses a Redis that is wrongly configured. One that is down does not stop the start, since reads can do without it.
func (s *Server) tryRedis(ctx context.Context) error {
	err := s.redis.Ping(ctx)
	if err == nil || cache.Misconfigured(err) {
		return err
	}
	s.log.Warn("starting without Redis: until it answers, reads use the search index and syncs fail", "error", err)
	return nil
}

// followEpochs has the cache agree with those of other instances, and of this one's earlier starts. Embedded Redis has neither.
func (s *Server) followEpochs(ctx context.Context) error {
	if s.options.embeddedRedis {
		return nil
	}
	epochs, err := cache.FollowTenures(ctx, s.base, s.log)
	if err != nil {
		return err
	}
	s.onClose(epochs.Close)
	s.redis.UseTenures(epochs)
	return nil
}

// setExpiriesRegularly keeps every key evictable. Embedded Redis evicts nothing.
func (s *Server) setExpiriesRegularly(ctx context.Context) {
	if s.options.embeddedRedis {
		return
	}
	for pause := time.Duration(0); topology.Sleep(ctx, pause); {
		pause = expiriesRetry
		if !s.roster.Leads() {
			continue
		}
		err := s.live.Load().config.Cache.SetMissingExpiries(ctx)
		if err == nil {
			pause = expiriesEvery
		} else {
			s.log.Debug("could not give an expiry to the keys in Redis that lack one", "error", err)
		}
	}
}
