package server

import "github.com/freshetfeed/freshet/processors"

// RecoOptions are the flags of recommendations.
type RecoOptions struct{}

func (RecoOptions) check() error { return nil }

func recoFeature(Options, processors.Config) feature { return feature{} }
