// Package embedded runs Kafka inside the process, on loopback and behind a random password.
package embedded

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/google/renameio/v2/maybe"
	"github.com/twmb/franz-go/pkg/kfake"
)

const (
	user            = "freshet"
	compactInterval = 6 * time.Hour
)

// Kafka is a one-node broker, kfake, whose records are kept in a folder.
//
// kfake's plain records survive kill -9, but its transactions do not: markers and offsets are written one by one, and
// it does not finish the job at the next start. So a start after an unclean stop begins a new generation, in which
// everything is derived again from the log and the inbox. Those two can be trusted: the inbox is plain, and whatever
// part of a torn commit shows in the log is right, while the rest comes again from the inbox.
type Kafka struct {
	cluster *kfake.Cluster
	dir     string
	state   state
	stop    context.CancelFunc
	running sync.WaitGroup
	failure lastFailure
	halted  atomic.Bool

	// Recovering is set if this start needs a new generation.
	Recovering bool
}

type state struct {
	Version    int    `json:"version"`
	Generation int    `json:"generation"` // one more than the recoveries
	Unclean    bool   `json:"unclean"`    // the next start needs a new generation
	Password   string `json:"password"`
}

// StartKafka starts the broker that is kept in dir. The caller makes sure that no other process uses the folder.
func StartKafka(dir string) (*Kafka, error) {
	k := &Kafka{dir: dir}
	if err := k.start(); err != nil {
		if k.cluster != nil {
			k.cluster.Close()
		}
		return nil, fmt.Errorf("start embedded Kafka in %s: %w", dir, err)
	}
	var ctx context.Context
	ctx, k.stop = context.WithCancel(context.Background())
	k.running.Go(func() { k.compactRegularly(ctx) })
	return k, nil
}

func (k *Kafka) start() error {
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	switch text, err := os.ReadFile(k.stateFile()); {
	case errors.Is(err, fs.ErrNotExist):
		k.state = state{Version: 1, Generation: 1, Password: rand.Text()}
	case err != nil:
		return err
	case json.Unmarshal(text, &k.state) != nil || k.state.Version != 1:
		return fmt.Errorf("%s is damaged, or was written by a newer release", k.stateFile())
	}
	k.Recovering = k.state.Unclean
	if k.Recovering {
		k.state.Generation++
	}
	k.state.Unclean = true
	err := errors.Join(k.saveState(), k.undoCompaction())
	if err != nil {
		return err
	}
	k.cluster, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.DataDir(k.dataDir()),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", user, k.state.Password),
		kfake.WithLogger(&k.failure), kfake.BrokerConfigs(map[string]string{
			"log.cleaner.backoff.ms": "3000000000000", // See compact.
			"log.segment.bytes":      "4194304",       // Retention frees the disk only of whole segments.
		}))
	return err
}

func (k *Kafka) stateFile() string { return filepath.Join(k.dir, "state.json") }
func (k *Kafka) dataDir() string   { return filepath.Join(k.dir, "data") }

func (k *Kafka) saveState() error {
	text, err := json.Marshal(k.state)
	if err != nil {
		return err
	}
	return maybe.WriteFile(k.stateFile(), text, 0o600)
}

// derivedTopic matches the names that package topology gives to derived topics, and their partitions' folders.
var derivedTopic = regexp.MustCompile(`^[^.]+\.g\d+\.`)

func (k *Kafka) topics() ([]string, error) {
	config := sarama.NewConfig()
	k.Authenticate(config)
	client, err := sarama.NewClient(k.Brokers(), config)
	if err != nil {
		return nil, err
	}
	topics, err := client.Topics()
	return topics, errors.Join(err, client.Close())
}

// Brokers returns the broker's address.
func (k *Kafka) Brokers() []string { return k.cluster.ListenAddrs() }

// Recoveries returns how many starts have needed a new generation.
func (k *Kafka) Recoveries() int { return k.state.Generation - 1 }

// Authenticate gives a client the broker's password.
func (k *Kafka) Authenticate(config *sarama.Config) {
	sasl := &config.Net.SASL
	sasl.Enable, sasl.Mechanism, sasl.User, sasl.Password = true, sarama.SASLTypePlaintext, user, k.state.Password
}

// Close writes everything to disk and notes whether the next start can go on from there.
func (k *Kafka) Close() error {
	k.stop()
	k.running.Wait()
	if k.halted.Load() {
		return nil
	}
	emptied, err := k.emptied()
	k.cluster.Close()
	k.state.Unclean = emptied || err != nil
	return errors.Join(err, k.saveState())
}
