package server

import "github.com/freshetfeed/freshet/processors"

// WebhookOptions are the flags of webhooks.
type WebhookOptions struct{}

func (WebhookOptions) check() error { return nil }

func webhookFeature(Options, processors.Config) feature { return feature{} }
