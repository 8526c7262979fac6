package server

import (
	"errors"
	"time"

	"github.com/alecthomas/kong"

	"github.com/freshetfeed/freshet/topology"
)

// Options are the flags of freshet serve.
type Options struct {
	Listen       string        `default:"127.0.0.1:8080" help:"HTTP address."`
	DataDir      string        `default:"~/.freshet" type:"path" placeholder:"DIR" help:"Folder for local state and embedded services (default: ~/.freshet)."`
	Namespace    string        `default:"freshet" help:"Prefix of topics, groups, keys and indices."`
	Partitions   int32         `default:"4" help:"Partitions of each topic. Fixed at the first start of a namespace."`
	Generation   int           `default:"1" help:"With --kafka: raise it to derive all state again from the log, under new names."`
	FeedCap      int           `default:"1000" help:"Entries cached for each reader."`
	PushLimit    int           `default:"10000" help:"Authors with more followers are pulled, not pushed."`
	ActiveWindow time.Duration `default:"168h" help:"A reader who read or acted this recently is pushed to."`

	ConnectOptions `embed:""`
	AccessOptions  `embed:""`

	Hot      HotOptions     `embed:""`
	Reco     RecoOptions    `embed:""`
	Webhooks WebhookOptions `embed:""`
}

// Defaults returns the options that the flags' defaults give.
func Defaults() (o Options) {
	if err := kong.ApplyDefaults(&o); err != nil {
		panic(err) // The tags above are malformed.
	}
	return o
}

func (o Options) check() error {
	problems := []error{topology.CheckNamespace(o.Namespace), o.ConnectOptions.check(), o.AccessOptions.check(), o.Hot.check(), o.Reco.check(), o.Webhooks.check()}
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{o.FeedCap < 1, "--feed-cap must be at least 1"},
		{o.PushLimit < 0, "--push-limit must not be negative"},
		{o.ActiveWindow <= 0, "--active-window must be above 0"},
		{o.Generation < 1, "--generation must be at least 1"},
		{o.Generation > 1 && len(o.Kafka) == 0, "--generation needs --kafka: embedded Kafka counts its own"},
		{o.Partitions < 1, "--partitions must be at least 1"},
	} {
		if rule.broken {
			problems = append(problems, errors.New(rule.text))
		}
	}
	return errors.Join(problems...)
}
