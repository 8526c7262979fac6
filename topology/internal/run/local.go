package run

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/store"
)

// This file places an instance's local copies of tables, and deletes those that it no longer uses. A copy that is closed
// neither follows its changelog nor is scrubbed, so it would keep deleted values for ever.

const (
	// maxCopyAge is how long an overwritten value may stay in an open copy, and how long a closed one can be trusted.
	maxCopyAge = broker.TombstoneRetention * 6 / 7
	// keepMoved is how long the copy of a partition is kept after another instance has taken it. In a rolling restart the
	// partition soon comes back, and its table need not be restored from the start.
	keepMoved = time.Hour
	// keepIdle is how long copies are kept while their group cannot run, as when Kafka is down.
	keepIdle = broker.TombstoneRetention - maxCopyAge
)

func (c Config) root() string { return filepath.Join(c.Dir, "v1", c.Namespace) }

// sharedDir holds the sources of truth, which pass from one generation to the next.
func (c Config) sharedDir() string { return filepath.Join(c.root(), "shared") }

func (c Config) generationDir(generation int) string {
	return filepath.Join(c.root(), fmt.Sprint("g", generation))
}

// viewDir returns the folder of the copy of a group's served and looked-up tables.
func (r *Runtime) viewDir(keeper *graph.Plan) string {
	config := r.config
	return filepath.Join(config.generationDir(config.Generation), "views", keeper.Name, r.copyName(keeper.Changelog, keeper.Copied))
}

// taskDir returns the folder of a group's copy of one partition of its own changelog, or of one that it joins.
func (r *Runtime) taskDir(p *graph.Plan, topic string, partition int32) string {
	config := r.config
	dir := config.generationDir(config.Generation)
	if p.SourceOfTruth {
		dir = config.sharedDir()
	}
	use, tables := fmt.Sprint(partition), p.Joined()[topic]
	if topic != p.Changelog {
		use += "-" + r.layout.Keeper(tables[0]).Name
	}
	return filepath.Join(dir, "groups", p.Name, use, r.copyName(topic, tables))
}

// copyName changes with the topic's id and with the choice of tables, since a copy of anything else would be wrong.
func (r *Runtime) copyName(topic string, tables []*graph.Table) string {
	identity := []string{r.topicIDs[topic].Lineage()}
	for _, table := range tables {
		identity = append(identity, table.Name)
	}
	return digest(identity...)
}

func (r *Runtime) storeOptions(dir string) store.Options {
	return store.Options{Dir: dir, Cache: r.cache, MaxAge: maxCopyAge}
}

// usableCopies returns the folders that this runtime may open, each with its group.
func (r *Runtime) usableCopies() map[string]*graph.Plan {
	usable := map[string]*graph.Plan{}
	for _, p := range r.layout.Plans {
		if len(p.Copied) > 0 {
			usable[r.viewDir(p)] = p
		}
		if r.config.ViewsOnly {
			continue
		}
		for partition := range p.Partitions {
			if len(p.Tables) > 0 {
				usable[r.taskDir(p, p.Changelog, partition)] = p
			}
			for topic := range p.Joined() {
				usable[r.taskDir(p, topic, partition)] = p
			}
		}
	}
	return usable
}

// copiesOnDisk lists the folders of the copies that are this runtime's to delete.
func (r *Runtime) copiesOnDisk() (dirs []string) {
	if len(r.layout.Plans) == 0 { // It has not locked the generation's folder, which may be another runtime's.
		return nil
	}
	config := r.config
	roots := []string{config.generationDir(config.Generation)}
	if r.live.Load() != nil { // On standby, the shared folder is the live generation's.
		roots = append(roots, config.sharedDir())
	}
	for _, root := range roots {
		for _, pattern := range []string{"views/*/*", "groups/*/*/*"} {
			names, _ := fs.Glob(os.DirFS(root), pattern) // It fails only for a malformed pattern.
			for _, name := range names {
				dirs = append(dirs, filepath.Join(root, name))
			}
		}
	}
	return dirs
}

// PruneCopies deletes the closed copies that are no longer worth keeping.
func (r *Runtime) PruneCopies(now time.Time) {
	usable := r.usableCopies()
	for _, dir := range r.copiesOnDisk() {
		var keep time.Duration
		switch p := usable[dir]; {
		case p == nil: // Its group, join, view or topic is gone, or this instance no longer runs groups.
			keep = -time.Hour // Even if the file system's clock is ahead.
		case r.stateOf(p).member.Load().currentWorkers() != nil: // The group has opened the copies of all its partitions here.
			keep = keepMoved
		case now.Sub(r.started) > keepIdle:
			keep = keepIdle
		default:
			continue
		}
		if err := store.RemoveIfClosed(dir, now.Add(-keep)); err != nil {
			r.config.Logger.Warn("could not delete local state that is no longer used", "error", err)
		}
	}
}

// DropLocal deletes this instance's local state of all generations but some.
func (c Config) DropLocal(keep ...int) error {
	c = c.withDefaults()
	entries, err := os.ReadDir(c.root())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		folder := filepath.Join(c.root(), entry.Name())
		if folder != c.sharedDir() && !slices.ContainsFunc(keep, func(generation int) bool { return folder == c.generationDir(generation) }) {
			err = errors.Join(err, os.RemoveAll(folder))
		}
	}
	return err
}

// WipeLocal deletes all local state of the namespace, and keeps the instance's name.
func (c Config) WipeLocal() error { return os.RemoveAll(c.withDefaults().root()) }
