// Package app turns a topology into a program that can be operated. [Main] gives it the commands serve, status, topology,
// dlq and rebuild, health checks, metrics and a console, on embedded or real Kafka, in any number of instances.
//
// A [Job] is a list of features. An [Instance] is one process that serves the job. It runs the topology as a [Generation], and
// during a rebuild as two.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/command"
)

// Job describes a program.
type Job struct {
	// Name is the default namespace, the prefix of the environment's variables, and after a dot the default data folder.
	Name string
	// Description opens the program's help.
	Description string
	// Features are prepared and opened in this order, and closed in the opposite one.
	Features []Feature
	// Commands are added to those of every job.
	Commands []command.Command
	// Format is the version of what the job derives. Instances with different formats refuse to run together.
	Format string
	// Folders names what the features keep in the data folder. A folder that has one before its first use is refused.
	Folders []string
}

// Feature is one part of a job, with all that belongs to it.
type Feature = FeatureOf[*Generation]

// FeatureOf is a feature whose functions are given an A. Every field is optional.
type FeatureOf[A any] struct {
	// Name lets serve's flag --without leave the feature out.
	Name string
	// Parts are its processors, sinks and views.
	Parts []topology.Part
	// Routes adds its HTTP routes once the topology runs. It is called again for each new generation.
	Routes func(app A) error
	// Essential keeps the whole instance unready until the feature's groups have caught up. Otherwise only the feature's own
	// routes answer 503 meanwhile.
	Essential bool

	// Flags are added to those of serve.
	Flags Flags
	// Metrics are added to /metrics.
	Metrics []prometheus.Collector
	// Panel is added to the console.
	Panel Panel
	// OpenAPI is a document in YAML or JSON that is merged into /openapi.json. It may use the anchors of earlier features.
	OpenAPI string

	// Start opens what outlasts generations. It is called once, before Kafka is reached. ctx bounds only the call.
	Start func(ctx context.Context, in *Instance) error
	// Prepare is for parts that depend on flags or on a generation. It is called for each generation before its topology runs.
	// [Job.Graph] calls it too, without Start, so it must then touch nothing outside the process.
	Prepare func(app A) (Prepared, error)
}

// Prepared is a feature's share of one generation.
type Prepared struct {
	Parts []topology.Part
	// Open, if set, adds routes and starts work once the topology runs. ctx bounds only the call.
	Open func(ctx context.Context) error
}

// Flags points to a struct whose fields are tagged for github.com/alecthomas/kong.
type Flags interface {
	// Check says what is wrong with the values.
	Check() error
}

// Panel is a page of the console.
type Panel struct {
	// Name is in the panel's address. Files must have an ES module Name.js that exports a function of that name.
	Name  string
	Title string
	// Files are served beside the console's own, which they can import.
	Files fs.FS
}

// Adapt returns a feature whose functions are given what convert makes of their generation.
func Adapt[A any](f FeatureOf[A], convert func(*Generation) A) Feature {
	adapted := Feature{
		Name: f.Name, Parts: f.Parts, Essential: f.Essential, Flags: f.Flags, Metrics: f.Metrics, Panel: f.Panel, OpenAPI: f.OpenAPI, Start: f.Start,
	}
	if f.Routes != nil {
		adapted.Routes = func(g *Generation) error { return f.Routes(convert(g)) }
	}
	if f.Prepare != nil {
		adapted.Prepare = func(g *Generation) (Prepared, error) { return f.Prepare(convert(g)) }
	}
	return adapted
}

// Graph returns the job's topology with every feature, to be looked at and not run.
func (j Job) Graph() (*topology.Topology, error) {
	var problems []error
	for _, f := range j.Features {
		if f.Flags != nil && f.Prepare != nil { // No other feature's flags can change the graph.
			problems = append(problems, f.Flags.Check())
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	in := &Instance{Options: Defaults(j.Name), Log: slog.Default(), job: j, features: j.Features}
	return in.newStack(1).prepare()
}

// featureNames returns the names of the features that can be left out.
func (j Job) featureNames() (names []string) {
	for _, f := range j.Features {
		if f.Name != "" {
			names = append(names, f.Name)
		}
	}
	return names
}

func (j Job) listFeatures() string { return cmp.Or(strings.Join(j.featureNames(), ", "), "none") }

var panelName = regexp.MustCompile(`^[a-z][a-zA-Z0-9]*$`)

func (j Job) checkNames() error {
	if err := topology.CheckNamespace(j.Name); err != nil {
		return fmt.Errorf("the job's Name is its default namespace: %w", err)
	}
	names := j.featureNames()
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("two features are named %s: rename one", name)
		}
	}
	for _, f := range j.Features {
		if f.Panel.Files != nil && !panelName.MatchString(f.Panel.Name) {
			return fmt.Errorf("%q cannot name a panel: use letters and digits, and begin with a small letter", f.Panel.Name)
		}
	}
	return nil
}

// chosen returns the features that the options leave in, or says what is wrong with the options.
func (j Job) chosen(o Options) ([]Feature, error) {
	problems := []error{j.checkNames(), o.check()}
	for _, name := range o.Without {
		if !slices.Contains(j.featureNames(), name) {
			problems = append(problems, fmt.Errorf("--without: %q is not one of the features that can be left out, which are: %s", name, j.listFeatures()))
		}
	}
	var features []Feature
	for _, f := range j.Features {
		if slices.Contains(o.Without, f.Name) {
			continue
		}
		features = append(features, f)
		if f.Flags != nil {
			problems = append(problems, f.Flags.Check())
		}
	}
	return features, errors.Join(problems...)
}
