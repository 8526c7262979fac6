package server

import "github.com/freshetfeed/freshet/processors"

// HotOptions are the flags of hot lists.
type HotOptions struct{}

func (HotOptions) check() error { return nil }

func hotFeature(Options, processors.Config) feature { return feature{} }
