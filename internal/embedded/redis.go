// Package embedded runs Kafka and Redis inside the process, on loopback and behind random passwords.
package embedded

import (
	"crypto/rand"
	"fmt"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// Redis is a Redis server in memory.
type Redis struct {
	*miniredis.Miniredis
	// URL holds the address and the password.
	URL string
}

// StartRedis starts an empty server.
func StartRedis() (*Redis, error) {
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
	return &Redis{m, fmt.Sprintf("redis://:%s@%s", password, m.Addr())}, nil
}
