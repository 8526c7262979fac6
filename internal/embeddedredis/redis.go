// Package embeddedredis runs Redis inside the process, on loopback and behind a random password.
package embeddedredis

import (
	"crypto/rand"
	"fmt"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// Server is a Redis server in memory.
type Server struct {
	*miniredis.Miniredis
	// URL holds the address and the password.
	URL string
}

// Start starts an empty server.
func Start() (*Server, error) {
	m, password, run := miniredis.NewMiniRedis(), rand.Text(), rand.Text()
	m.RequireAuth(password)
	if err := m.Start(); err != nil {
		return nil, fmt.Errorf("start embedded Redis: %w", err)
	}
	// miniredis has no run id, which the cache's marks need.
	m.Server().SetPreHook(func(peer *server.Peer, command string, _ ...string) bool {
		if command == "INFO" {
			peer.WriteBulk("# Server\r\nrun_id:" + run + "\r\n")
		}
		return command == "INFO"
	})
	return &Server{m, fmt.Sprintf("redis://:%s@%s", password, m.Addr())}, nil
}
