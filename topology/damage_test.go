package topology_test

import (
	"context"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology"
)

func TestDamagedViewAsksForARestart(t *testing.T) {
	t.Parallel()
	config, parts := onKafka(t), []topology.Part{summing(nil), topology.Serve(sums)}
	r, batch := start(t, config, parts...), make([]topology.Record[int64], 2000)
	for i := range batch {
		batch[i].Key = rand.Text()
	}
	require.NoError(t, numbers.Publish(t.Context(), r, batch...))
	settle(t, r)
	require.NoError(t, r.Close())
	require.NoError(t, start(t, config, parts...).Close()) // This turns the journal into a table file.
	files := must(filepath.Glob(filepath.Join(config.Dir, "v1/*/g1/views/sums/*/*.ldb")))
	require.NotEmpty(t, files)
	data := must(os.ReadFile(files[0]))
	data[len(data)/3]++
	require.NoError(t, os.WriteFile(files[0], data, 0o600))

	r = start(t, config, parts...)
	settle(t, r)
	require.Error(t, must(sums.View(r)).Scan("", "", func(string, int64) bool { return true }))
	require.ErrorIs(t, r.Intact(t.Context()), topology.ErrReplaced)
	require.NoError(t, r.Close())
	r = start(t, config, parts...)
	settle(t, r)
	require.Len(t, contents(t, r, sums), len(batch))
}

// mutingDialer's connections send nothing while it is locked.
type mutingDialer struct{ sync.RWMutex }

func (d *mutingDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), network, address)
	return mutedConn{conn, d}, err
}

type mutedConn struct {
	net.Conn
	dialer *mutingDialer
}

func (c mutedConn) Write(p []byte) (int, error) {
	c.dialer.RLock()
	defer c.dialer.RUnlock()
	return c.Conn.Write(p)
}

// A handler that outstayed its context in one of these would have its record given up.
func TestWaitsEndWithTheirContextWhileKafkaIsSilent(t *testing.T) {
	t.Parallel()
	config, dialer := onKafka(t), new(mutingDialer)
	config.Sarama = func(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, dialer }
	r := start(t, config, summing(nil))
	settle(t, r)
	dialer.Lock()
	defer dialer.Unlock()
	for _, wait := range []func(context.Context) error{
		r.Ping, func(ctx context.Context) error { return r.CatchUp(ctx, "sums") },
		func(ctx context.Context) error { _, err := numbers.End(ctx, r, ""); return err },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		require.ErrorIs(t, wait(ctx), context.DeadlineExceeded)
		cancel()
	}
}
