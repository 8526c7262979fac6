package broker

import (
	"errors"
	"sync"

	"github.com/IBM/sarama"
)

// lines are a client's connections to each broker. sarama has one, and holds it for the whole of a request, so every wait
// of a barrier would queue behind a round trip of each other caller.
type lines struct {
	mu    sync.Mutex
	width int
	idle  map[string]chan *sarama.Broker // by address
}

// Widen lets so many requests to one broker be under way at once. It is called before the first.
func (c *Client) Widen(width int) {
	c.lines.width, c.lines.idle = width, map[string]chan *sarama.Broker{}
}

func (l *lines) to(address string) chan *sarama.Broker {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.idle[address] == nil && l.width > 0 {
		l.idle[address] = make(chan *sarama.Broker, l.width)
		for range l.width {
			l.idle[address] <- sarama.NewBroker(address)
		}
	}
	return l.idle[address]
}

// send makes one request. sarama keeps using a broken connection until it is closed.
func (c *Client) send(to *sarama.Broker, request func(*sarama.Broker) error) error {
	idle := c.lines.to(to.Addr())
	if idle != nil {
		to = <-idle
		_ = to.Open(c.Config()) // It may be open already.
		defer func() {
			idle <- to
			if c.Closed() {
				hangUp(idle)
			}
		}()
	}
	err := request(to)
	var code sarama.KError
	if err != nil && !errors.As(err, &code) {
		_ = to.Close()
		hangUp(idle) // They are as old, and finding each one broken would use up a request's tries.
	}
	return err
}

func hangUp(idle chan *sarama.Broker) {
	for range len(idle) {
		select {
		case line := <-idle:
			_ = line.Close()
			idle <- line
		default:
		}
	}
}

// Close closes every connection, and one that is in use once its request has ended.
func (c *Client) Close() error {
	err := c.Client.Close()
	c.lines.mu.Lock()
	defer c.lines.mu.Unlock()
	for _, idle := range c.lines.idle {
		hangUp(idle)
	}
	return err
}
