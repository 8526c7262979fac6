package app

import (
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/freshetfeed/freshet/topology"
)

// Options are the flags of serve that every job has.
type Options struct {
	Listen     string        `default:"127.0.0.1:8080" help:"HTTP address."`
	DataDir    string        `default:"~/.${name}" type:"path" placeholder:"DIR" help:"Folder for local state and embedded services (default: ~/.${name})."`
	APIKey     string        `placeholder:"KEY" help:"The service key (default: generated once, kept in the data folder)."`
	Namespace  string        `default:"${name}" help:"Prefix of topics, groups, keys and indices."`
	Partitions int32         `default:"4" help:"Partitions of each topic. Fixed at the first start of a namespace."`
	Generation int           `default:"1" help:"Go on to this generation if the live one is lower, and derive all state again before serving."`
	MemoryMB   int           `name:"memory-mb" default:"2048" help:"The memory to stay within."`
	Roles      []string      `default:"processors,api" enum:"processors,api" help:"What this instance does."`
	Without    []string      `placeholder:"FEATURE" help:"Features to leave out, of: ${features}."`
	Drain      time.Duration `default:"5s" help:"Beside other instances: how long to go on serving, with /readyz at 503, before stopping."`

	KafkaOptions `embed:""`
}

const roleProcessors, roleAPI = "processors", "api"

// Defaults returns the options that the flags' defaults give for a job of some name.
func Defaults(name string) (o Options) {
	if err := kong.ApplyDefaults(&o, Job{Name: name}.variables()); err != nil {
		panic(err) // The tags above are malformed.
	}
	return o
}

// HasEveryRole reports whether the instance can do without others.
func (o Options) HasEveryRole() bool {
	return slices.Contains(o.Roles, roleProcessors) && slices.Contains(o.Roles, roleAPI)
}

// tableCacheBytes is the share of the memory for tables' values. They are cached outside Go's heap, once for each generation
// that runs. The topology sizes its stores and memos by that cache.
func (o Options) tableCacheBytes() int { return o.MemoryMB << 20 / 12 }

// LimitMemory holds the process's heap to its share of the memory, unless GOMEMLIMIT says otherwise.
func (o Options) LimitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(o.MemoryMB<<20*9/10 - 2*o.tableCacheBytes()))
	}
}

func (o Options) check() error {
	problems := []error{topology.CheckNamespace(o.Namespace), o.KafkaOptions.check()}
	refuse := func(broken bool, text string) {
		if broken {
			problems = append(problems, errors.New(text))
		}
	}
	refuse(o.Generation < 1, "--generation must be at least 1")
	refuse(len(o.Roles) == 0, "--roles must name processors, api or both")
	refuse(!o.HasEveryRole() && len(o.Kafka) == 0, "an instance with one role needs others, and so --kafka")
	refuse(o.MemoryMB < 512, "--memory-mb must be at least 512")
	refuse(o.Partitions < 1, "--partitions must be at least 1")
	return errors.Join(problems...)
}
