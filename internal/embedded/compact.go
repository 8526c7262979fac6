package embedded

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

func (k *Kafka) compactRegularly(ctx context.Context) {
	ticker := time.NewTicker(compactInterval)
	defer ticker.Stop()
	for !k.halted.Load() {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := k.compact(); err != nil {
				slog.Error("embedded Kafka could not be compacted", "error", err)
			}
		}
	}
}

// lastFailure is kfake's logger. A warning is the only sign that it could not write a compacted partition.
type lastFailure struct{ atomic.Pointer[string] }

func (f *lastFailure) Logf(level kfake.LogLevel, format string, args ...any) {
	if level <= kfake.LogLevelWarn && strings.HasPrefix(format, "rebuildSegments") {
		f.Store(new(fmt.Sprintf(format, args...)))
	}
}

func (k *Kafka) partitionsDir() string { return filepath.Join(k.dataDir(), "partitions") }
func (k *Kafka) rescueDir() string     { return filepath.Join(k.dir, "rescue") }

// compact applies compaction and retention. kfake compacts a partition by deleting its files and then writing them
// again, so a kill in between would lose the log. Its own cleaner is therefore off, and this one first keeps hard links
// to the files of the compacted topics that are not derived.
func (k *Kafka) compact() error {
	if err := k.keepRescueLinks(); err != nil {
		return err
	}
	k.cluster.Compact()
	if cause := k.failure.Load(); cause != nil {
		// Its partitions are cut short now. The next start puts the links back and begins a new generation.
		k.cluster.Close()
		k.halted.Store(true)
		return fmt.Errorf("%s; the broker has stopped: free some disk space and restart", *cause)
	}
	done := k.rescueDir() + ".done" // A half-removed rescue folder must never be used.
	return errors.Join(os.RemoveAll(done), os.Rename(k.rescueDir(), done), os.RemoveAll(done))
}

func (k *Kafka) keepRescueLinks() error {
	draft := k.rescueDir() + ".draft"
	if err := errors.Join(os.RemoveAll(draft), os.Mkdir(draft, 0o700)); err != nil {
		return err
	}
	segments, err := filepath.Glob(filepath.Join(k.partitionsDir(), "*", "*"))
	if err != nil {
		return err
	}
	for _, file := range segments {
		partition := filepath.Base(filepath.Dir(file))
		if ext := filepath.Ext(file); ext != ".dat" && ext != ".idx" || !k.irreplaceable(partition[:strings.LastIndex(partition, "-")]) {
			continue
		}
		if err := errors.Join(os.MkdirAll(filepath.Join(draft, partition), 0o700), os.Link(file, filepath.Join(draft, partition, filepath.Base(file)))); err != nil {
			return err
		}
	}
	return os.Rename(draft, k.rescueDir())
}

// undoCompaction puts back the partitions of a compaction that was cut short. What the log got after it comes again
// from the inbox.
func (k *Kafka) undoCompaction() error {
	partitions, err := os.ReadDir(k.rescueDir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, partition := range partitions {
		kept, live := filepath.Join(k.rescueDir(), partition.Name()), filepath.Join(k.partitionsDir(), partition.Name())
		if err == nil {
			err = errors.Join(os.RemoveAll(live), os.Rename(kept, live))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(k.rescueDir())
}

func (k *Kafka) irreplaceable(topic string) bool {
	info := k.cluster.TopicInfo(topic)
	if info == nil || derivedTopic.MatchString(topic) {
		return false
	}
	policy := info.Configs["cleanup.policy"]
	return policy != nil && *policy == "compact"
}

// emptied reports whether retention has taken all records of some partition. kfake starts such a partition at offset 0
// again, below the offsets that its readers have committed.
func (k *Kafka) emptied() (bool, error) {
	topics, err := k.topics()
	for _, topic := range topics {
		for _, p := range k.cluster.PartitionInfos(topic) {
			if p.HighWatermark > 0 && p.LogStartOffset == p.HighWatermark {
				return true, nil
			}
		}
	}
	return false, err
}
