// Package reco judges recommendations: it feeds likes through a server, reads pages through HTTP, and scores them beside
// batch models on the same split.
package reco

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"
)

// Command is the benchmark's flags.
type Command struct {
	Datasets  string             `type:"existingdir" help:"Folder that holds movietweetings-100k and stackexchange-quantum."`
	Likes     string             `type:"existingfile" help:"Judge this file instead: rows of user, item and optionally rating and Unix time."`
	Only      []string           `default:"sparse,dense" enum:"sparse,described,time,core,dense,denser,text,growth,page" help:"What to measure: ${enum}."`
	Weights   map[string]float64 `mapsep:"," help:"Weights to try instead of the defaults, as --reco-weights takes them."`
	Follows   int                `default:"200" help:"Authors that each reader follows, when pages are timed."`
	HotWindow time.Duration      `help:"The server's --hot-window. A long one spares dated history the expiry of hot posts."`

	Kafka         []string `help:"Kafka brokers (default: embedded)."`
	Redis         string   `help:"A redis:// URL (default: embedded)."`
	Elasticsearch string   `help:"The URL of a search server (default: embedded)."`

	table *tabwriter.Writer
}

// Run measures and prints the report.
func (c *Command) Run(ctx context.Context) (err error) {
	c.table = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer func() { err = errors.Join(err, c.table.Flush()) }()
	if c.Likes != "" {
		c.Only = []string{"sparse"}
	}
	for _, what := range c.Only {
		if err := c.measure(ctx, what); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
	}
	return nil
}

func (c *Command) measure(ctx context.Context, what string) error {
	switch what {
	case "dense":
		return c.judge(ctx, byHash("generated, 400 users", generate(400, 8000, 330)), c.Weights)
	case "denser":
		return c.judge(ctx, byHash("generated, 100 users", generate(100, 6000, 1500)), c.Weights)
	case "text":
		d, err := readQuestions(filepath.Join(c.Datasets, "stackexchange-quantum"))
		if err != nil {
			return err
		}
		return c.judge(ctx, d, map[string]float64{"liked-together": 0, "similar-creators": 0, "hot": 0, "recent": 0, "quality": 0, "freshness": 0})
	}
	file := c.Likes
	if file == "" {
		file = filepath.Join(c.Datasets, "movietweetings-100k", "ratings.dat")
	}
	likes, err := readLikes(file)
	if err != nil {
		return fmt.Errorf("%w (see --datasets)", err)
	}
	d := byHash(filepath.Base(filepath.Dir(file)), likes)
	switch what {
	case "growth":
		return c.growth(ctx, likes)
	case "page":
		return c.page(ctx, d)
	case "time":
		d = byTime("the same, split by time", likes)
	case "core":
		d = byHash("its dense core", core(likes))
	case "described":
		d.name = "the same, with titles and genres"
		if d.posts, err = readMovies(filepath.Join(filepath.Dir(file), "movies.dat")); err != nil {
			return err
		}
	}
	return c.judge(ctx, d, c.Weights)
}

func (c *Command) judge(ctx context.Context, d *dataset, weights map[string]float64) error {
	m := d.matrix()
	return c.with(ctx, weights, func(in *instance) {
		in.publish(d, m.items)
		took := in.absorb(d.train)
		ours, batch := m.ndcg(in.recommended), m.ndcg(m.itemKNN())
		if in.err == nil {
			_, _ = fmt.Fprintf(c.table, "%s\t%d likes in %.1f s\t%d users\tNDCG@10: chance %.4f\tpopularity %.4f\tItemKNN %.4f\tFreshet %.4f\t%.0f%% of ItemKNN\n",
				d.name, len(d.train), took.Seconds(), len(m.judged), m.ndcg(m.chance()), m.ndcg(m.popularity()), batch, ours, 100*ours/batch)
		}
	})
}
