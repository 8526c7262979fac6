package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/freshetfeed/freshet/processors/searchsink"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
)

const searchDir = "search"

// expungeEvery leaves some hours for retries within the week in which erased text must be gone.
const expungeEvery = 6*24*time.Hour + 12*time.Hour

func (c *core) bleveDir() string {
	return filepath.Join(c.in.Options.DataDir, searchDir, c.in.Options.Namespace)
}

func (c *core) openIndex(generation int) (search.Index, error) {
	if c.Elasticsearch == "" {
		return search.Guarded(search.NewBleve(c.bleveDir(), generation)), nil
	}
	index, err := c.openElastic(fmt.Sprintf("%s.g%d.", c.in.Options.Namespace, generation))
	return search.Guarded(index), err
}

func (c *core) indexBytes(ctx context.Context, index search.Index) (int64, error) {
	if c.Elasticsearch == "" {
		return app.FolderBytes(c.bleveDir()), nil
	}
	return search.Bytes(ctx, index)
}

// keepLocal deletes the embedded indices of all but some generations.
func (c *core) keepLocal(generations []int) error {
	if c.Elasticsearch != "" { // An embedded index from before would never hear of a deletion.
		generations = nil
	}
	return search.DropBleve(c.bleveDir(), generations...)
}

// expungeRegularly has the index forget the words of deleted posts.
func (c *core) expungeRegularly(ctx context.Context) {
	for pause := time.Minute; topology.Sleep(ctx, pause); pause = time.Hour {
		if err := c.expungeIfDue(ctx); err != nil && ctx.Err() == nil {
			c.in.Log.Warn("could not expunge the index", "error", err)
		}
	}
}

// expungeIfDue keeps the time of the last expunge as that of a file in the data folder.
func (c *core) expungeIfDue(ctx context.Context) error {
	file := filepath.Join(c.in.Options.DataDir, "expunged")
	last, err := os.Stat(file)
	if err == nil && time.Since(last.ModTime()) < expungeEvery {
		return nil
	}
	// In a new data folder the embedded index is new too. A server's index may have outlasted many data folders.
	if err == nil || c.Elasticsearch != "" {
		if err := c.live().Stores.Index.Expunge(ctx); err != nil {
			return err
		}
	}
	return os.WriteFile(file, []byte("1\n"), 0o600)
}

// pruneIndices deletes the indices that the live one has replaced, such as one of an earlier format. Nothing would erase
// their text. It waits until the live one is filled, and until instances of an earlier release have stopped using theirs.
func (c *core) pruneIndices(ctx context.Context) {
	var pruned *app.Generation
	for failed := ""; topology.Sleep(ctx, time.Second); {
		a := c.live()
		if a.Generation == pruned || !a.Restored() {
			continue
		}
		err := a.Stores.Index.Prune(ctx, func(id string) error { return a.Runtime().ForgetStore(ctx, searchsink.Name, id) })
		if err == nil {
			pruned = a.Generation
		} else if ctx.Err() == nil && err.Error() != failed {
			failed = err.Error()
			c.in.Log.Warn("cannot delete a former search index yet; trying again", "error", err)
		}
	}
}
