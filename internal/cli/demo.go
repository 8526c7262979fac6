package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/community"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/command"
	"github.com/freshetfeed/freshet/views/api"
)

type demoCommand struct {
	Listen string `default:"127.0.0.1:8080" help:"HTTP address."`
	APIKey string `placeholder:"KEY" help:"The service key (default: generated)."`

	extensions []api.Feature
}

// Run always uses embedded services, so that made-up events cannot reach a real namespace.
func (c *demoCommand) Run(p *command.Program) (err error) {
	options := server.Defaults()
	if options.DataDir, err = os.MkdirTemp("", "freshet-demo-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(options.DataDir)) }()
	options.Listen, options.APIKey, options.Reco.RecoVariants = c.Listen, c.APIKey, demoVariants
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	address := netip.MustParseAddrPort(receiver.Listener.Addr().String()).Addr()
	options.Webhooks.Allow = []netip.Prefix{netip.PrefixFrom(address, address.BitLen())}
	s, err := server.Start(p, options, p.Log, c.extensions...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	people := community.New(1)
	d := demo{people, &command.Client{URL: s.URL, Key: s.Key}}
	if err := errors.Join(d.publish(p, people.History(time.Now())...), d.Sync(p)); err != nil {
		return err
	}
	if err := d.subscribe(p, receiver.URL); err != nil {
		return err
	}
	curl, reader, author := "curl -H 'Authorization: Bearer "+s.Key+"'", people.Accounts[0], people.Accounts[1]
	p.Printf(`Freshet is serving a generated community of %d accounts at %s
New posts, likes and shares arrive every second. Ctrl-C stops it and removes its data.

Open the console:
  %[6]s

Read a timeline:
  %[3]s '%[2]s/feed/timeline?userId=%[4]s&limit=3'

Post, then read the timeline again:
  %[3]s '%[2]s/events?wait=true' -d '{"actorId":"%[4]s","verb":"post","content":"Hello, river!"}'

Read a profile:
  %[3]s '%[2]s/feed/profile?actorId=%[5]s&limit=3'

`, len(people.Accounts), s.URL, curl, reader, author, s.URL+app.ConsolePath+"#key="+url.QueryEscape(s.Key))

	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for tick := 0; ; tick++ {
		select {
		case <-p.Done():
			return nil
		case now := <-ticker.C:
			err := d.publish(p, people.Next(now))
			if err == nil && tick%4 == 0 {
				err = d.visit(p, people.Anyone())
			}
			if err != nil && p.Err() == nil {
				return err
			}
		}
	}
}

const demoVariants = `[{"name":"control","share":1},{"name":"fresh","share":1,"weights":{"freshness":1}}]`

// demo plays a community's part, through the API as an app would.
type demo struct {
	people *community.Community
	*command.Client
}

func (d demo) publish(ctx context.Context, events ...codecs.Event) error {
	if len(events) == 0 {
		return nil
	}
	var body []byte
	for _, e := range events {
		body = appendLine(body, e)
	}
	return send(ctx, d.Client, body)
}

// subscribe adds a webhook, gives it something to deliver, and asks for that again.
func (d demo) subscribe(ctx context.Context, receiver string) error {
	var webhook struct {
		ID      string    `json:"webhookId"`
		Created time.Time `json:"createdAt"`
	}
	reply, err := d.Call(ctx, http.MethodPost, "/webhooks", fmt.Appendf(nil, `{"url":%q,"ownerId":"demo"}`, receiver+"/activity"))
	if err != nil {
		return err
	} else if err := json.Unmarshal(reply, &webhook); err != nil {
		return err
	}
	var events []codecs.Event
	for range 12 {
		events = append(events, d.people.Next(time.Now()))
	}
	if err := errors.Join(d.publish(ctx, events...), d.Sync(ctx)); err != nil {
		return err
	}
	window := fmt.Appendf(nil, `{"from":%q,"to":%q}`, webhook.Created.Format(time.RFC3339Nano), time.Now().Format(time.RFC3339Nano))
	_, err = d.Call(ctx, http.MethodPost, "/webhooks/"+webhook.ID+"/replay", window)
	return err
}

// visit has a reader open their timeline and their recommendations, and like some of those.
func (d demo) visit(ctx context.Context, reader string) error {
	var page struct {
		Entries []struct {
			ObjectID string `json:"objectId"`
		} `json:"entries"`
	}
	query := "?limit=8&userId=" + url.QueryEscape(reader)
	if _, err := d.Call(ctx, http.MethodGet, "/feed/timeline"+query, nil); err != nil {
		return err
	}
	reply, err := d.Call(ctx, http.MethodGet, "/feed/reco"+query, nil)
	if err != nil {
		return err
	} else if err := json.Unmarshal(reply, &page); err != nil {
		return err
	}
	var posts []string
	for _, e := range page.Entries {
		posts = append(posts, e.ObjectID)
	}
	return d.publish(ctx, d.people.Browse(reader, posts, time.Now())...)
}

func appendLine(body []byte, e codecs.Event) []byte { return append(e.AppendJSON(body), '\n') }
