package testenv

import (
	"bufio"
	"bytes"
	"context"
	"io"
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

	rewrites  sync.Map
	diversion atomic.Pointer[diversion]
	answers   atomic.Int64
	weather   atomic.Pointer[Weather]
	mu        sync.Mutex
	conns     map[net.Conn]bool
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
			p.track(client)
			running.Go(func() { p.serve(client, target) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.SetDown(true)
		running.Wait()
	})
	return p
}

func (p *Proxy) track(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[conn] = true
	p.cutIfDown()
}

func (p *Proxy) drop(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = conn.Close()
	delete(p.conns, conn)
}

func (p *Proxy) serve(client net.Conn, target string) {
	requests := bufio.NewReader(client)
	if d := p.diversion.Load(); d != nil {
		_, _ = requests.Peek(1)
		first, _ := requests.Peek(requests.Buffered())
		if bytes.Contains(first, []byte(d.text)) {
			target = d.target
		}
	}
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", target)
	if err != nil {
		p.drop(client)
		return
	}
	p.track(server)
	var sending sync.WaitGroup
	sending.Go(func() { p.relay(server, requests, false) })
	p.relay(client, server, true)
	sending.Wait()
}

type diversion struct{ text, target string }

// Divert breaks every connection, and from then on leads those whose first request holds some text to another address. The text
// may be a user's name, so that two clients find different servers at one address, or empty for all.
func (p *Proxy) Divert(text, target string) {
	p.diversion.Store(&diversion{text, target})
	p.SetDown(true)
	p.SetDown(false)
}

func (p *Proxy) relay(to net.Conn, from io.Reader, answers bool) {
	defer p.drop(to)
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
