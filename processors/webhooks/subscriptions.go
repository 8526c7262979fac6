package webhooks

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// RegistryGroup names the processor that keeps [Subscriptions].
const RegistryGroup = "webhooks"

var (
	subscriptionCodec = codecs.Binary[Subscription]()

	// Changes is the source of truth for subscriptions: plain records, one key for each [Facet] of each webhook.
	Changes = topology.NewStream("webhooks", subscriptionCodec, topology.External(), topology.Compacted(), topology.Partitions(1))
	// Subscriptions holds each webhook by its id.
	Subscriptions = topology.NewTable("webhooks", subscriptionCodec)

	// fingerprint holds one value, the XOR of all subscriptions' fingerprints, by which an index knows that it is current.
	fingerprint = topology.NewTable("webhook-fingerprint", topology.Int64)
)

// Term is a set of rules with the time of receipt from which it holds. An event is matched by the rules of its own time,
// so reading the log again gives the same answer.
type Term struct {
	Rules Rules
	From  codecs.Time
}

// Subscription is a webhook.
type Subscription struct {
	ID string

	URL, OwnerID    string
	Created         codecs.Time
	Current, Former Term

	Secret, OldSecret string
	OldSecretUntil    codecs.Time

	Disabled string // why, if it is

	Deleted bool

	// Born is the region that created it, and Moved the one that last took it over. Without regions both are empty.
	Born, Moved string
	// stamps order two regions' changes to each of [stamped].
	stamps [len(stamped)]codecs.Time
}

// Wire implements [codecs.Wired].
func (s *Subscription) Wire(w *codecs.Wire) {
	if w.VersionIf(2, s.Born != "" || s.stamps != [len(stamped)]codecs.Time{}) >= 2 {
		codecs.Text(w, &s.Born)
		codecs.Text(w, &s.Moved)
		for i := range s.stamps {
			codecs.Int(w, &s.stamps[i])
		}
	}
	for _, text := range []*string{&s.ID, &s.URL, &s.OwnerID, &s.Secret, &s.OldSecret, &s.Disabled} {
		codecs.Text(w, text)
	}
	for _, at := range []*codecs.Time{&s.Created, &s.Current.From, &s.Former.From, &s.OldSecretUntil} {
		codecs.Int(w, at)
	}
	s.Current.Rules.Wire(w)
	s.Former.Rules.Wire(w)
	codecs.Bool(w, &s.Deleted)
}

// Exists reports whether the webhook has been created and not deleted.
func (s *Subscription) Exists() bool { return s.URL != "" }

// rulesFor returns the rules that an event falls under, or nil if it is from before them.
func (s *Subscription) rulesFor(e *codecs.Event) *Rules {
	switch {
	case e.PublishAt < s.Created:
		return nil
	case e.ReceivedAt >= s.Current.From:
		return &s.Current.Rules
	case s.Former.From != 0 && e.ReceivedAt >= s.Former.From:
		return &s.Former.Rules
	}
	return nil
}

func (s *Subscription) fingerprint() int64 {
	if !s.Exists() {
		return 0
	}
	hash := fnv.New64a()
	_, _ = hash.Write(strconv.AppendInt([]byte(s.ID), int64(s.Current.From), 10))
	return int64(hash.Sum64())
}

// String describes the subscription without its secrets, as a look-up of its table shows it.
func (s Subscription) String() string {
	type plain Subscription
	s.Secret, s.OldSecret = "", ""
	return fmt.Sprintf("%+v", plain(s))
}

// Facet is a part of a subscription that is written by itself, so that disabling an endpoint, rotating its secret and
// editing it never undo one another.
type Facet string

// The facets.
const (
	Settings Facet = "settings"
	Secrets  Facet = "secrets"
	Status   Facet = "status"
	Deletion Facet = "deletion"
	Home     Facet = "home"
)

func (f Facet) copy(to, from *Subscription) {
	if i := slices.Index(stamped[:], f); i >= 0 {
		to.stamps[i] = from.stamps[i]
	}
	switch f {
	case Home:
		to.Moved = from.Moved
	case Settings:
		to.URL, to.OwnerID, to.Created, to.Current, to.Former = from.URL, from.OwnerID, from.Created, from.Current, from.Former
		to.Born = from.Born
	case Secrets:
		to.Secret, to.OldSecret, to.OldSecretUntil = from.Secret, from.OldSecret, from.OldSecretUntil
	case Status:
		to.Disabled = from.Disabled
	case Deletion:
		*to = Subscription{ID: to.ID, Deleted: true}
	}
}

// Records returns the records of [Changes] that store some facets of the subscription.
func (s *Subscription) Records(facets ...Facet) (records []topology.Record[Subscription]) {
	for _, f := range facets {
		part := Subscription{ID: s.ID}
		f.copy(&part, s)
		records = append(records, topology.Record[Subscription]{Key: string(f) + "/" + s.ID, Value: part})
	}
	return records
}

func registry() topology.Group {
	return topology.Processor(RegistryGroup,
		topology.Persist(Subscriptions), topology.Persist(fingerprint),
		topology.Input(Changes, func(ctx *topology.Context, key string, change Subscription) error {
			facet, id, _ := splitKey(key)
			s := Subscriptions.Get(ctx, id)
			if s.Deleted || facet.outdated(&change, &s) {
				return nil
			}
			before := s.fingerprint()
			s.ID = id
			facet.copy(&s, &change)
			Subscriptions.Set(ctx, id, s)
			fingerprint.Set(ctx, "all", fingerprint.Get(ctx, "all")^before^s.fingerprint())
			return nil
		}),
	)
}
