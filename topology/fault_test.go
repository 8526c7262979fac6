package topology_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/freeze"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
)

var (
	regrouped = topology.NewStream("regrouped", topology.Int64)
	totals    = topology.NewTable("totals", topology.Int64)
)

// twoHops counts records by key, re-keys them, and counts again. Nothing in it is idempotent. The second hop adds up
// the first one's running counts, so an error in either shows in every later result.
func twoHops(delivery topology.Semantics) []topology.Part {
	return []topology.Part{
		topology.Processor("sums", topology.Delivery(delivery), topology.Persist(sums), topology.Output(regrouped),
			topology.Input(numbers, func(ctx *topology.Context, key string, _ int64) error {
				count := sums.Get(ctx, key) + 1
				sums.Set(ctx, key, count)
				regrouped.Emit(ctx, fmt.Sprint("group ", count%5), count)
				return nil
			})),
		topology.Processor("totals", topology.Delivery(delivery), topology.Persist(totals), topology.Output(results),
			topology.Input(regrouped, func(ctx *topology.Context, key string, count int64) error {
				totals.Set(ctx, key, totals.Get(ctx, key)+count)
				results.Emit(ctx, key, count)
				return nil
			})),
	}
}

// trial feeds two hops steadily while a test does things to their instances.
type trial struct {
	*testing.T
	child
	feeder *topology.Runtime
	counts map[string]int64
	stop   func()
}

func newTrial(t *testing.T, delivery topology.Semantics) *trial {
	t.Parallel()
	tr := &trial{T: t, child: child{Config: onKafka(t), Graph: "two hops", Delivery: delivery}, counts: map[string]int64{}}
	tr.feeder = start(t, elsewhere(t, tr.Config), numbers, results)
	ctx, cancel := context.WithCancel(t.Context())
	var feeding sync.WaitGroup
	feeding.Go(func() {
		for n := 0; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			batch := make([]topology.Record[int64], 8)
			for i := range batch {
				batch[i].Key, n = fmt.Sprint("k", n%23), n+1
				tr.counts[batch[i].Key]++
			}
			if err := numbers.Publish(context.WithoutCancel(ctx), tr.feeder, batch...); err != nil {
				t.Error(err)
			}
		}
	})
	tr.stop = func() { cancel(); feeding.Wait() }
	t.Cleanup(tr.stop)
	return tr
}

// with starts an instance that meets a fault, and returns once it has.
func (tr *trial) with(f fault) *process {
	tr.Helper()
	c := tr.child
	c.Fault = f
	c.Fault.Marker = filepath.Join(tr.TempDir(), "happened")
	p := startChild(tr.T, c)
	eventually(tr.T, fmt.Sprintf("fault %+v happens", f), func() bool {
		_, err := os.Stat(c.Fault.Marker)
		return err == nil
	})
	return p
}

// progress waits until more results are committed.
func (tr *trial) progress() {
	tr.Helper()
	before := len(values(tr.T, tr.feeder, results))
	eventually(tr.T, "more results are committed", func() bool { return len(values(tr.T, tr.feeder, results)) > before+100 })
}

func (tr *trial) finish() *topology.Runtime {
	tr.stop()
	r := start(tr.T, tr.Config, append(twoHops(tr.Delivery), topology.Serve(sums), topology.Serve(totals))...)
	settle(tr.T, r)
	return r
}

func (tr *trial) sent() (n int) {
	for _, count := range tr.counts {
		n += int(count)
	}
	return n
}

func (tr *trial) requireExact() {
	tr.Helper()
	r, want := tr.finish(), map[string]int64{}
	for _, last := range tr.counts {
		for count := int64(1); count <= last; count++ {
			want[fmt.Sprint("group ", count%5)] += count
		}
	}
	require.Equal(tr, tr.counts, contents(tr.T, r, sums))
	require.Equal(tr, want, contents(tr.T, r, totals))
	require.Len(tr, values(tr.T, r, results), tr.sent())
}

var transactionSteps = []int16{addOffsetsKey, addPartitionsKey, produceKey, txnOffsetCommitKey, endTxnKey}

// killAt kills an instance before and after each of some requests. Every other restart has lost its tables.
func (tr *trial) killAt(requests ...int16) {
	for i, request := range requests {
		for j, after := range []bool{false, true} {
			<-tr.with(fault{Request: request, Every: int32(7 + i), After: after, Action: die}).ended
			if (i+j)%2 == 0 {
				require.NoError(tr, os.RemoveAll(filepath.Join(tr.Config.Dir, "v1")))
			}
		}
	}
}

func TestExactAfterAKillAtEveryStepOfTheCommit(t *testing.T) {
	tr := newTrial(t, topology.ExactlyOnce)
	tr.killAt(transactionSteps...)
	tr.requireExact()
}

func TestExactAfterLostAcknowledgements(t *testing.T) {
	tr := newTrial(t, topology.ExactlyOnce)
	for _, request := range transactionSteps {
		p := tr.with(fault{Request: request, Every: 5, After: true, Action: cut})
		tr.progress()
		p.stop(t)
	}
	// With every answer lost the commit fails, though it went through. The next session must find that out.
	tr.with(fault{Request: endTxnKey, Every: 1, After: true, Action: cut})
	tr.progress()
	tr.progress()
	tr.Config = elsewhere(t, tr.Config)
	tr.requireExact()
}

func TestExactThroughRebalances(t *testing.T) {
	tr := newTrial(t, topology.ExactlyOnce)
	join := func() *process {
		tr.Config = elsewhere(t, tr.Config)
		return tr.with(fault{Request: endTxnKey, Every: 5, Action: cut})
	}
	a, b, c := join(), join(), join()
	a.stop(t)
	tr.progress()
	b.kill(t)
	d := join()
	c.stop(t)
	tr.progress()
	d.kill(t)
	tr.requireExact()
}

// Stock goka has nothing that stops a former owner: see TestStockGokaCountsTwiceAfterAPause.
func TestExactAfterAPausedOwnerWakes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no signal that pauses a process")
	}
	tr := newTrial(t, topology.ExactlyOnce)
	for _, request := range []int16{addOffsetsKey, produceKey, txnOffsetCommitKey, endTxnKey} {
		sleeper := tr.with(fault{Request: request, Every: 5, Action: pause})
		tr.Config = elsewhere(t, tr.Config)
		heir := tr.with(fault{Request: endTxnKey, Every: 20, Action: cut})
		require.NoError(t, freeze.Resume(sleeper.Process))
		tr.progress()
		sleeper.stop(t)
		heir.stop(t)
	}
	tr.requireExact()
}

func TestExactAfterLocalStateIsDamaged(t *testing.T) {
	tr := newTrial(t, topology.ExactlyOnce)
	for _, pattern := range []string{"MANIFEST-*", "*.log", "*.ldb"} {
		for range 2 { // The second start turns the first one's journal into a table.
			<-tr.with(fault{Request: endTxnKey, Every: 15, Action: die}).ended
		}
		files, err := filepath.Glob(filepath.Join(tr.Config.Dir, "v1", "*", "g1", "groups", "*", "*", "*", pattern))
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			data := must(os.ReadFile(file))
			copy(data[len(data)/4:], "damaged by the test")
			require.NoError(t, os.WriteFile(file, data, 0o600))
		}
	}
	tr.requireExact()
}

func TestAtLeastOnceRepeatsAndLosesNothing(t *testing.T) {
	tr := newTrial(t, topology.AtLeastOnce)
	tr.killAt(produceKey, offsetCommitKey)
	r := tr.finish()
	for key, count := range contents(t, r, sums) {
		require.GreaterOrEqual(t, count, tr.counts[key])
	}
	require.Greater(t, len(values(t, r, results)), tr.sent(), "a kill before the offsets' commit must repeat records")
}

func TestAtMostOnceLosesAndRepeatsNothing(t *testing.T) {
	tr := newTrial(t, topology.AtMostOnce)
	tr.killAt(produceKey, offsetCommitKey)
	r := tr.finish()
	for key, count := range contents(t, r, sums) {
		require.LessOrEqual(t, count, tr.counts[key])
	}
	require.Less(t, len(values(t, r, results)), tr.sent(), "a kill before the outputs' write must lose records")
}

// The last epoch commits at shutdown, but a record whose handler was cut short does not, whatever it returned. Stock
// goka commits it: see TestStockGokaCommitsAFailureDuringShutdown.
func TestAFailureDuringShutdownIsNotCommitted(t *testing.T) {
	t.Parallel()
	config, entered := onKafka(t), make(chan struct{})
	first := start(t, config, summing(func(ctx *topology.Context, _ string, n int64) error {
		if n == 10 {
			close(entered)
			<-ctx.Context().Done()
		}
		return topology.Permanent(ctx.Context().Err())
	}))
	send(t, first, numbers, "k", 1, 10, 100)
	<-entered
	require.NoError(t, first.Close())

	second := start(t, config, summing(nil))
	require.NoError(t, second.Sync(testenv.Context(t)))
	require.Equal(t, []int64{1, 11, 111}, values(t, second, results))
	require.Empty(t, values(t, second, topology.DeadLetters))
}
