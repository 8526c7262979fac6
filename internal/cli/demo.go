package cli

import (
	"errors"
	"os"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/community"
	"github.com/freshetfeed/freshet/internal/server"
)

type demoCommand struct {
	Listen string `default:"127.0.0.1:8080" help:"HTTP address."`
	APIKey string `placeholder:"KEY" help:"The service key (default: generated)."`
}

// Run always uses embedded services, so that made-up events cannot reach a real namespace.
func (c *demoCommand) Run(p *program) (err error) {
	options := server.Defaults()
	if options.DataDir, err = os.MkdirTemp("", "freshet-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(options.DataDir)) }()
	options.Listen, options.APIKey = c.Listen, c.APIKey
	s, err := server.Start(p, options, p.log, p.extensions...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	people, to := community.New(1), &client{url: s.URL, key: s.Key}
	var history []byte
	for _, e := range people.History(time.Now()) {
		history = appendLine(history, e)
	}
	if err := errors.Join(to.send(p, history), to.sync(p)); err != nil {
		return err
	}
	curl, reader, author := "curl -H 'Authorization: Bearer "+s.Key+"'", people.Accounts[0], people.Accounts[1]
	p.printf(`Freshet is serving a generated community of %d accounts at %s
New posts, likes and shares arrive every second. Ctrl-C stops it and removes its data.

Read a timeline:
  %[3]s '%[2]s/feed/timeline?userId=%[4]s&limit=3'

Post, then read the timeline again:
  %[3]s '%[2]s/events?wait=true' -d '{"actorId":"%[4]s","verb":"post","content":"Hello, river!"}'

Read a profile:
  %[3]s '%[2]s/feed/profile?actorId=%[5]s&limit=3'

`, len(people.Accounts), s.URL, curl, reader, author)

	ticker := time.NewTicker(300 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-p.Done():
			return nil
		case now := <-ticker.C:
			if err := to.send(p, appendLine(nil, people.Next(now))); err != nil && p.Err() == nil {
				return err
			}
		}
	}
}

func appendLine(body []byte, e codecs.Event) []byte { return append(e.AppendJSON(body), '\n') }
