package testenv

import (
	"bytes"
	"context"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Weather is what a proxy does to the traffic. The zero value lets it through.
type Weather struct {
	// Down breaks every connection.
	Down bool
	// Silent holds all bytes back until the weather changes.
	Silent bool
	// Delay is added in each direction.
	Delay time.Duration
	// LoseEvery breaks the connection in place of every nth answer, so the service has acted and the client cannot know.
	LoseEvery int64
}

// Proxy stands between a test's server and one of its services, so that the service can be taken away.
type Proxy struct {
	// URL is the service's URL with the proxy's address, which is Addr.
	URL, Addr string

	rewrites sync.Map
	answers  atomic.Int64
	weather  atomic.Pointer[Weather]
	mu       sync.Mutex
	conns    map[net.Conn]bool
}

// NewProxy starts a proxy, on loopback, to the service at a URL.
func NewProxy(t testing.TB, service string) *Proxy {
	t.Helper()
	address, err := url.Parse(service)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", FreeAddr(t))
	require.NoError(t, err)
	target := address.Host
	address.Host = listener.Addr().String()
	p := &Proxy{URL: address.String(), Addr: address.Host, conns: map[net.Conn]bool{}}
	p.Set(Weather{})
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(context.Background(), "tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			p.mu.Lock()
			p.conns[client], p.conns[server] = true, true
			p.cutIfDown()
			p.mu.Unlock()
			running.Go(func() { p.relay(server, client, false) })
			running.Go(func() { p.relay(client, server, true) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.SetDown(true)
		running.Wait()
	})
	return p
}

func (p *Proxy) relay(to, from net.Conn, answers bool) {
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		_ = to.Close()
		delete(p.conns, to)
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		for p.weather.Load().Silent {
			time.Sleep(50 * time.Millisecond)
		}
		data, weather := buffer[:n], p.weather.Load()
		if err != nil || answers && weather.LoseEvery > 0 && p.answers.Add(1)%weather.LoseEvery == 0 {
			return
		}
		time.Sleep(weather.Delay)
		for old, replacement := range p.rewrites.Range {
			if old := []byte(old.(string)); answers && bytes.Contains(data, old) {
				data = bytes.ReplaceAll(data, old, []byte(replacement.(string)))
			}
		}
		if _, err := to.Write(data); err != nil {
			return
		}
	}
}

// Rewrite replaces some text in answers with other text of its length, for a service that hands out addresses.
func (p *Proxy) Rewrite(old, replacement string) { p.rewrites.Store(old, replacement) }

// Set changes the weather, for connections that are open and for new ones.
func (p *Proxy) Set(weather Weather) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.weather.Store(&weather)
	p.cutIfDown()
}

// SetDown breaks every connection, now and from now on, or lets new ones through again.
func (p *Proxy) SetDown(down bool) { p.Set(Weather{Down: down}) }

func (p *Proxy) cutIfDown() {
	if p.weather.Load().Down {
		for conn := range p.conns {
			_ = conn.Close()
		}
	}
}

// FreeAddr returns a loopback address that nothing listens on, and that stays free while its server restarts.
func FreeAddr(t testing.TB) string { return "127.0.0.1:" + freePort(t) }
