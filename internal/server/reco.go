package server

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/processors/reco"
	"github.com/freshetfeed/freshet/views/recommend"
)

// RecoOptions are the flags of recommendations.
type RecoOptions struct {
	RecoWeights  map[string]float64 `mapsep:"," placeholder:"NAME=WEIGHT,..." help:"Weights of the terms and sources of recommendations, such as freshness=0.5,hot=0."`
	RecoVariants string             `placeholder:"JSON" help:"Variants of an experiment, such as [{\"name\":\"a\",\"share\":9},{\"name\":\"b\",\"share\":1,\"weights\":{\"freshness\":1}}]."`
}

func (o RecoOptions) settings() (recommend.Settings, error) {
	s := recommend.Settings{Weights: o.RecoWeights}
	if err := s.Check(); err != nil {
		return s, fmt.Errorf("--reco-weights: %w", err)
	} else if o.RecoVariants == "" {
		return s, nil
	}
	err := json.Unmarshal([]byte(o.RecoVariants), &s.Variants, json.RejectUnknownMembers(true))
	if err == nil {
		err = s.Check()
	}
	if err != nil {
		return s, fmt.Errorf("--reco-variants: %w", err)
	}
	return s, nil
}

func (o RecoOptions) check() error {
	_, err := o.settings()
	return err
}

func recoFeature(o Options, _ processors.Config) feature {
	return feature{parts: reco.Parts(), open: func(ctx context.Context, s *stack) error {
		settings, err := o.Reco.settings()
		if err != nil {
			return err
		}
		engine, err := recommend.Open(ctx, s.Host, s.Feeds, settings, s.log)
		if err != nil {
			return err
		}
		s.onClose(engine.Close)
		s.HandleReco(engine)
		return nil
	}}
}
