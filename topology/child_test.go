package topology_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/freeze"
	"github.com/freshetfeed/freshet/topology"
)

// child describes an instance that runs in a process of its own, so that it can be killed and paused.
type child struct {
	Config   topology.Config `json:"-"`
	Graph    string
	Delivery topology.Semantics
	Fault    fault

	Brokers        []string
	Namespace, Dir string
	SessionTimeout time.Duration
}

const childVariable = "TOPOLOGY_TEST_CHILD"

func TestMain(m *testing.M) {
	description := os.Getenv(childVariable)
	if description == "" {
		os.Exit(m.Run())
	}
	var c child
	check(json.Unmarshal([]byte(description), &c))
	parts := []topology.Part{summing(nil, topology.Delivery(c.Delivery))}
	if c.Graph == "two hops" {
		parts = twoHops(c.Delivery)
	}
	r := must(topology.Start(context.Background(), must(topology.New(parts...)), topology.Config{
		Brokers: c.Brokers, Namespace: c.Namespace, Dir: c.Dir, SessionTimeout: c.SessionTimeout, Sarama: c.Fault.inject(),
	}))
	_, _ = io.Copy(io.Discard, os.Stdin)
	check(r.Close())
}

type process struct {
	*exec.Cmd
	stdin io.Closer
	ended chan struct{}
}

func startChild(t *testing.T, c child) *process {
	t.Helper()
	c.Brokers, c.Namespace, c.Dir, c.SessionTimeout = c.Config.Brokers, c.Config.Namespace, c.Config.Dir, c.Config.SessionTimeout
	p := &process{Cmd: exec.CommandContext(t.Context(), os.Args[0]), ended: make(chan struct{})}
	p.Env, p.Stderr = append(os.Environ(), childVariable+"="+string(must(json.Marshal(c)))), t.Output()
	p.stdin = must(p.StdinPipe())
	require.NoError(t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.ended)
	}()
	t.Cleanup(func() { p.kill(t) })
	return p
}

func (p *process) kill(*testing.T) {
	_ = p.Process.Kill()
	<-p.ended
}

// stop ends the process as an operator would.
func (p *process) stop(t *testing.T) {
	t.Helper()
	require.NoError(t, p.stdin.Close())
	<-p.ended
	require.True(t, p.ProcessState.Success(), "the instance ended with %s", p.ProcessState)
}

// The requests of a commit, by API key.
const (
	produceKey         = 0
	offsetCommitKey    = 8
	addPartitionsKey   = 24
	addOffsetsKey      = 25
	endTxnKey          = 26
	txnOffsetCommitKey = 28
)

// fault is something that happens to an instance at one kind of request.
type fault struct {
	Request int16
	Every   int32 // it happens at each request of the kind whose number this divides; 0 is never
	After   bool  // once the broker has answered, but before the instance has read the answer
	Action  action
	Marker  string // a file that is written when it happens
}

type action int

const (
	die   action = iota // kill -9
	pause               // SIGSTOP
	cut                 // the connection breaks
)

// inject returns a change to sarama's configuration that makes the fault happen on its connections.
func (f fault) inject() func(*sarama.Config) {
	dialer := &faultyDialer{fault: f}
	return func(c *sarama.Config) { c.Net.Proxy.Enable, c.Net.Proxy.Dialer = true, dialer }
}

type faultyDialer struct {
	fault
	count  atomic.Int32
	paused atomic.Bool
}

func (d *faultyDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(context.Background(), network, address)
	if err != nil {
		return nil, err
	}
	return &faultyConn{Conn: conn, dialer: d}, nil
}

type faultyConn struct {
	net.Conn
	dialer *faultyDialer
	armed  atomic.Bool
}

var errCut = errors.New("connection cut by the test")

// Write sees whole requests: a length, then the API key.
func (c *faultyConn) Write(request []byte) (int, error) {
	d := c.dialer
	if d.Every > 0 && int16(binary.BigEndian.Uint16(request[4:])) == d.Request && d.count.Add(1)%d.Every == 0 {
		if c.armed.Store(d.After); !d.After && c.happen() {
			return 0, errCut
		}
	}
	return c.Conn.Write(request)
}

func (c *faultyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.armed.Swap(false) && c.happen() {
		return 0, errCut
	}
	return n, err
}

func (c *faultyConn) happen() (broken bool) {
	d := c.dialer
	if d.Marker != "" {
		check(os.WriteFile(d.Marker, nil, 0o600))
	}
	switch {
	case d.Action == die:
		check(must(os.FindProcess(os.Getpid())).Kill())
		select {}
	case d.Action == pause && !d.paused.Swap(true):
		check(freeze.Pause(must(os.FindProcess(os.Getpid()))))
		time.Sleep(50 * time.Millisecond) // The signal may take a moment to stop this thread.
	case d.Action == cut:
		_ = c.Close()
	}
	return d.Action == cut
}
