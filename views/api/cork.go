package api

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// slowestClient is how long a client may take to send a request, or to take one write of an answer. It does not bound a wait
// in between.
const slowestClient = 2 * time.Minute

// Serve is [http.Server.Serve] with each page sent in one write. net/http would send its first 4 KiB apart from the rest,
// which costs both ends another system call and wake-up.
func Serve(server *http.Server, listener *net.TCPListener) error {
	server.ReadTimeout = slowestClient
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, corkKey{}, conn)
	}
	return server.Serve(corkListener{listener})
}

type corkKey struct{}

type corkListener struct{ *net.TCPListener }

func (l corkListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &corkConn{Conn: conn, closeWrite: conn.CloseWrite}, nil
}

// corkConn is written only by the goroutine that serves its requests.
type corkConn struct {
	net.Conn
	closeWrite func() error
	held       *[]byte // nil unless it is corked
}

var corkBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (c *corkConn) Write(p []byte) (int, error) {
	if c.held == nil {
		_ = c.SetWriteDeadline(time.Now().Add(slowestClient))
		return c.Conn.Write(p)
	}
	*c.held = append(*c.held, p...)
	return len(p), nil
}

// CloseWrite lets net/http end a connection without losing its last answer.
func (c *corkConn) CloseWrite() error { return c.closeWrite() }

// sendAtOnce is [send] of JSON in one write.
func sendAtOnce(w http.ResponseWriter, r *http.Request, body []byte) {
	conn, corks := r.Context().Value(corkKey{}).(*corkConn)
	if !corks {
		send(w, http.StatusOK, "application/json", body)
		return
	}
	held := corkBuffers.Get().(*[]byte)
	defer corkBuffers.Put(held)
	*held, conn.held = (*held)[:0], held
	send(w, http.StatusOK, "application/json", body)
	_ = http.NewResponseController(w).Flush()
	conn.held = nil
	_, _ = conn.Write(*held) // If the client has gone, net/http's next read finds out.
}
