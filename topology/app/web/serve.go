package web

import (
	"net"
	"net/http"
	"time"
)

// SlowestClient is how long a client may take to send a request, or to take one write of an answer. It does not bound a wait
// in between.
const SlowestClient = 2 * time.Minute

// Serve is [http.Server.Serve] with the limits of [SlowestClient]. The server's own WriteTimeout would bound a whole answer,
// and so cut an export short.
func Serve(server *http.Server, listener *net.TCPListener) error {
	server.ReadTimeout = SlowestClient
	return server.Serve(deadlineListener{listener})
}

type deadlineListener struct{ *net.TCPListener }

func (l deadlineListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &deadlineConn{conn, conn.CloseWrite}, nil
}

// deadlineConn gives each write a deadline of its own.
type deadlineConn struct {
	net.Conn
	closeWrite func() error
}

func (c *deadlineConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(SlowestClient)) // If the connection has closed, the write says so.
	return c.Conn.Write(p)
}

// CloseWrite lets net/http end a connection without losing its last answer.
func (c *deadlineConn) CloseWrite() error { return c.closeWrite() }
