package testenv

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy stands between a test's server and one of its services, so that the service can be taken away.
type Proxy struct {
	// URL is the service's URL with the proxy's address.
	URL string

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

// NewProxy starts a proxy, on loopback, to the service at a URL.
func NewProxy(t testing.TB, service string) *Proxy {
	t.Helper()
	address, err := url.Parse(service)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	target := address.Host
	address.Host = listener.Addr().String()
	p := &Proxy{URL: address.String()}
	var running sync.WaitGroup
	relay := func(to, from net.Conn) {
		running.Go(func() {
			_, _ = io.Copy(to, from)
			_ = to.Close()
		})
	}
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.mu.Lock()
			if server, err := new(net.Dialer).DialContext(t.Context(), "tcp", target); err != nil {
				_ = client.Close()
			} else {
				p.conns = append(p.conns, client, server)
				p.cutIfDown()
				relay(server, client)
				relay(client, server)
			}
			p.mu.Unlock()
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.SetDown(true)
		running.Wait()
	})
	return p
}

// SetDown breaks every connection, now and from now on, or lets new ones through again.
func (p *Proxy) SetDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = down
	p.cutIfDown()
}

func (p *Proxy) cutIfDown() {
	if p.down {
		for _, conn := range p.conns {
			_ = conn.Close()
		}
		p.conns = nil
	}
}
