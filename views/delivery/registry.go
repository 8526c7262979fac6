package delivery

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// MaxWebhooks keeps the list of all that one event went to within one record.
	MaxWebhooks = 25_000
	// SecretOverlap is how long messages are signed with the old secret too after a rotation.
	SecretOverlap = 24 * time.Hour
	// notice is how far ahead new rules are dated, so that they are stored before the first event that falls under them.
	notice = 100 * time.Millisecond
)

// ErrNoWebhook is the answer for a webhook that does not exist.
var ErrNoWebhook = errors.New("there is no such webhook")

// Refusal says what is wrong with a request.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Draft holds the settings that a caller gives. What is nil stays as it is.
type Draft struct {
	URL     *string         `json:"url"`
	OwnerID *string         `json:"ownerId"`
	Rules   *webhooks.Rules `json:"rules"`
	Enabled *bool           `json:"enabled"`
}

func newSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// Create verifies an endpoint and subscribes it. The webhook is in force on every instance when it returns.
func (c *Courier) Create(ctx context.Context, d Draft) (*webhooks.Subscription, error) {
	if d.URL == nil {
		return nil, Refusal("url is required")
	}
	count := 0
	if err := c.List(ctx, "", func(webhooks.Subscription) bool { count++; return true }); err != nil {
		return nil, err
	}
	if count >= MaxWebhooks {
		return nil, Refusal(fmt.Sprintf("there are %d webhooks, which is the limit", count))
	}
	if d.Rules == nil {
		d.Rules = &webhooks.Rules{}
	}
	s := &webhooks.Subscription{ID: "wh_" + strings.ToLower(rand.Text()[:20]), Secret: newSecret(), Born: c.Region}
	return s, c.apply(ctx, s, d, webhooks.Secrets)
}

// Update changes a webhook. A new URL is verified first.
func (c *Courier) Update(ctx context.Context, id string, d Draft) (*webhooks.Subscription, error) {
	s, err := c.Get(ctx, id)
	if err == nil && d.Rules != nil && s.Former.From != 0 {
		// The former rules are about to be forgotten, so no event may still need them.
		err = errors.Join(c.feeds.Sync(ctx), c.host.Await(ctx, webhooks.FilterGroup))
	}
	if err != nil {
		return nil, err
	}
	return s, c.apply(ctx, s, d)
}

func (c *Courier) apply(ctx context.Context, s *webhooks.Subscription, d Draft, facets ...webhooks.Facet) (err error) {
	var rules webhooks.Rules
	if d.Rules != nil {
		rules, err = d.Rules.Checked()
	}
	if d.OwnerID != nil && err == nil {
		s.OwnerID = *d.OwnerID
		if s.OwnerID != "" && codecs.CheckID(s.OwnerID) != nil {
			err = fmt.Errorf("ownerId %w", codecs.CheckID(s.OwnerID))
		}
	}
	if d.URL != nil && err == nil && (*d.URL != s.URL || !s.Exists()) {
		s.URL = *d.URL
		err = c.verify(ctx, s)
	}
	if err != nil {
		return Refusal(err.Error())
	}
	if d.Rules != nil {
		if s.Former, s.Current = s.Current, (webhooks.Term{Rules: rules, From: after(now(), notice)}); s.Created == 0 {
			s.Created = s.Current.From
		}
	}
	if d.Enabled != nil {
		s.Disabled, facets = "", append(facets, webhooks.Status)
		if !*d.Enabled {
			s.Disabled = "disabled on request"
		}
	}
	if d.URL != nil || d.OwnerID != nil || d.Rules != nil {
		facets = append(facets, webhooks.Settings)
	}
	if err := c.store(ctx, s, facets...); err != nil {
		return err
	}
	// An event that is written straight to Kafka has its time of receipt cut to milliseconds.
	return pause(ctx, time.Until(s.Current.From.Time())+time.Millisecond)
}

func (c *Courier) verify(ctx context.Context, s *webhooks.Subscription) error {
	if err := checkURL(s.URL); err != nil {
		return err
	}
	m := newMessage(digestOf(rand.Text(), ""), "webhook.verify", time.Now(), func(b []byte) []byte { return fmt.Appendf(b, `{"webhookId":%q}`, s.ID) })
	if o := c.send(ctx, s, m); o.failed() {
		return fmt.Errorf("url could not be verified: %s", o.Error)
	}
	return nil
}

// store writes some facets, and waits until the table has them.
func (c *Courier) store(ctx context.Context, s *webhooks.Subscription, facets ...webhooks.Facet) error {
	return c.publish(ctx, c.change(s, facets...))
}

func (c *Courier) change(s *webhooks.Subscription, facets ...webhooks.Facet) []topology.Record[webhooks.Subscription] {
	s.Stamp(c.Region != "", now(), facets...)
	return s.Records(facets...)
}

func (c *Courier) publish(ctx context.Context, records []topology.Record[webhooks.Subscription]) error {
	if err := webhooks.Changes.Publish(ctx, c.host, records...); err != nil {
		return err
	}
	return c.registry.pass(ctx, time.Now())
}

// Rotate gives a webhook a new secret.
func (c *Courier) Rotate(ctx context.Context, id string) (*webhooks.Subscription, error) {
	s, err := c.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	s.Secret, s.OldSecret, s.OldSecretUntil = newSecret(), s.Secret, after(now(), SecretOverlap)
	return s, c.store(ctx, s, webhooks.Secrets)
}

// Delete ends a webhook, and blanks its URL and secrets so that compaction removes them.
func (c *Courier) Delete(ctx context.Context, id string) error {
	if _, err := c.Get(ctx, id); err != nil {
		return err
	}
	return c.store(ctx, &webhooks.Subscription{ID: id}, webhooks.Deletion, webhooks.Settings, webhooks.Secrets)
}

// Get returns a webhook, with every change that any instance has acknowledged.
func (c *Courier) Get(ctx context.Context, id string) (*webhooks.Subscription, error) {
	if err := c.registry.pass(ctx, time.Now()); err != nil {
		return nil, err
	}
	s, err := c.subscriptions.Get(id)
	if err == nil && !s.Exists() {
		err = ErrNoWebhook
	}
	return &s, err
}

// List visits the webhooks whose ids are not below from, in order, until visit returns false.
func (c *Courier) List(ctx context.Context, from string, visit func(webhooks.Subscription) bool) error {
	if err := c.registry.pass(ctx, time.Now()); err != nil {
		return err
	}
	return c.subscriptions.Scan("", from, func(_ string, s webhooks.Subscription) bool { return !s.Exists() || visit(s) })
}
