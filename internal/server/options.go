package server

import (
	"errors"
	"slices"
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
	Generation   int           `default:"1" help:"Go on to this generation if the live one is lower, and derive all state again before serving."`
	FeedCap      int           `default:"1000" help:"Entries cached for each reader."`
	PushLimit    int           `default:"10000" help:"Authors with more followers are pulled, not pushed."`
	ActiveWindow time.Duration `default:"168h" help:"A reader who read or acted this recently is pushed to."`
	PushRate     int           `placeholder:"N" help:"Followers that this instance pushes to in a second. What is over is pulled until its turn (default: no limit)."`
	PullPercent  int           `placeholder:"N" help:"The percentage of readers who are never pushed to (default: 0)."`
	MemoryMB     int           `name:"memory-mb" default:"2048" help:"The memory to stay within. A third goes to caches."`
	Roles        []string      `default:"processors,api" enum:"processors,api" help:"What this instance does."`
	Drain        time.Duration `default:"5s" help:"Beside other instances: how long to go on serving, with /readyz at 503, before stopping."`

	// OneLane lets nothing overtake, for tests and for comparison.
	OneLane       bool `kong:"-"`
	embeddedRedis bool

	ConnectOptions `embed:""`
	AccessOptions  `embed:""`

	Hot      HotOptions     `embed:""`
	Reco     RecoOptions    `embed:""`
	Webhooks WebhookOptions `embed:""`
	Regions  RegionOptions  `embed:""`
}

const roleProcessors, roleAPI = "processors", "api"

// The shares of the budget. Tables' values are cached outside Go's heap, once for each generation that runs. The
// topology sizes its stores and memos by that cache.
func (o Options) tableCacheBytes() int { return o.MemoryMB << 20 / 12 }
func (o Options) cardBytes() int       { return o.MemoryMB << 20 / 6 }

// HeapBytes is the part of the budget that is left for Go's runtime.
func (o Options) HeapBytes() int64 { return int64(o.MemoryMB<<20*9/10 - 2*o.tableCacheBytes()) }

// Defaults returns the options that the flags' defaults give.
func Defaults() (o Options) {
	if err := kong.ApplyDefaults(&o); err != nil {
		panic(err) // The tags above are malformed.
	}
	return o
}

func (o Options) check() error {
	problems := []error{topology.CheckNamespace(o.Namespace), o.ConnectOptions.check(), o.AccessOptions.check(), o.push().Check(), o.Hot.check(), o.Reco.check(), o.Webhooks.check(), o.checkRegions()}
	for _, rule := range []struct {
		broken bool
		text   string
	}{
		{o.FeedCap < 1, "--feed-cap must be at least 1"},
		{o.Generation < 1, "--generation must be at least 1"},
		{len(o.Roles) == 0, "--roles must name processors, api or both"},
		{(!slices.Contains(o.Roles, roleProcessors) || !slices.Contains(o.Roles, roleAPI)) && (len(o.Kafka) == 0 || o.Redis == "" || o.Elasticsearch == ""),
			"an instance with one role needs others, and so --kafka, --redis and --elasticsearch"},
		{o.MemoryMB < 512, "--memory-mb must be at least 512"},
		{o.Partitions < 1, "--partitions must be at least 1"},
	} {
		if rule.broken {
			problems = append(problems, errors.New(rule.text))
		}
	}
	return errors.Join(problems...)
}
