//go:build linux

package faults

import (
	"context"
	"flag"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
)

var (
	seed       = flag.Uint64("seed", 561, "fixes the faults and the events")
	count      = flag.Int("faults", 9, "how many faults to inject")
	events     = flag.Int("events", 10_000, "how many events to send at least")
	rate       = flag.Int("rate", 500, "events in a second")
	period     = flag.Duration("period", 4*time.Second, "between requests with events; each costs a commit in every group")
	overlap    = flag.Int("overlap", 8, "how many faults a round has at most")
	alone      = flag.Bool("alone", false, "begin with each kind of fault alone")
	only       = flag.String("kinds", "", "a regular expression for the kinds of fault to use")
	brokers    = flag.Int("brokers", 0, "start a Kafka cluster of this size, in place of using FRESHET_KAFKA; with 3, brokers are killed")
	partitions = flag.Int("partitions", 2, "partitions of each topic")
	budget     = flag.Duration("budget", time.Hour, "begin no further round after this long, and go on to the checks")
	binary     = flag.String("binary", "", "the freshet to run (default: build it)")
	logs       = flag.String("logs", "", "a folder in which to keep the instances' logs")
)

func TestFaults(t *testing.T) {
	needServices(t)
	kinds := slices.DeleteFunc(allKinds(), func(k kind) bool {
		return !regexp.MustCompile(*only).MatchString(k.name) || k.breaks == "broker" && *brokers < 3
	})
	require.NotEmpty(t, kinds)
	r := newRig(t)
	began, times, injected := time.Now(), recoveries{}, 0
	stop := background(t, r.load.run, r.load.run, r.watch.write, r.watch.read, r.balancer.poll)
	for _, round := range plan(rand.New(rand.NewPCG(*seed, 0)), kinds) {
		if time.Since(began) > *budget || t.Failed() {
			break
		}
		took := r.play(round)
		injected += len(round)
		times.add(round, took)
		t.Logf("%4.0f s, %d faults, %d events: recovered in %.1f s from %v", time.Since(began).Seconds(), injected, r.load.acknowledged(), took.Seconds(), round)
	}
	for r.load.acknowledged() < *events && time.Since(began) < *budget && !t.Failed() {
		time.Sleep(100 * time.Millisecond)
	}
	stop()
	t.Logf("seed %d: %d faults over %d events; %d pages checked meanwhile; hand-overs took %v\n%s",
		*seed, injected, r.load.acknowledged(), r.watch.checked.Load(), r.handOvers, times)
	r.check()
}

// needServices skips the test without real services, and builds the command unless one was given.
func needServices(t *testing.T) {
	if len(testenv.RealKafka()) == 0 {
		t.Skip("needs real services")
	}
	require.True(t, testenv.RealRedis() != "" && testenv.RealSearch() != "", "FRESHET_KAFKA is set, so FRESHET_REDIS and FRESHET_ELASTICSEARCH must be")
	if *binary == "" {
		*binary = filepath.Join(t.TempDir(), "freshet")
		t.Cleanup(func() { *binary = "" })
		output, err := exec.CommandContext(t.Context(), "go", "build", "-o", *binary, "../cmd/freshet").CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
}

// background runs work until stop is called or the test ends.
func background(t *testing.T, work ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, one := range work {
		running.Go(func() { one(ctx) })
	}
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}
