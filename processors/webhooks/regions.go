package webhooks

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// Either region may change a webhook. Of two changes to one facet the later stands, and a deletion is final.

// stamped lists the facets that can be changed again.
var stamped = [...]Facet{Settings, Secrets, Status, Home}

// HomeRegion returns the region that delivers the webhook live. It is empty for one that was created here before there
// were regions.
func (s *Subscription) HomeRegion() string { return cmp.Or(s.Moved, s.Born) }

// Stamp dates a change to some facets after every change that is known. Without regions their order needs no dates.
func (s *Subscription) Stamp(regions bool, now codecs.Time, facets ...Facet) {
	for i, f := range stamped {
		if slices.Contains(facets, f) && (regions || s.stamps[i] != 0) {
			s.stamps[i] = max(now, s.stamps[i]+1)
		}
	}
}

// outdated reports whether a change to a facet loses to the one that a subscription has.
func (f Facet) outdated(change, s *Subscription) bool {
	i := slices.Index(stamped[:], f)
	if i < 0 || s.stamps[i] == 0 {
		return false
	}
	encode := func(s *Subscription) []byte {
		data, _ := subscriptionCodec.Append(nil, s.Records(f)[0].Value)
		return data
	}
	return cmp.Or(cmp.Compare(change.stamps[i], s.stamps[i]), bytes.Compare(encode(change), encode(s))) < 0
}

// splitKey reads a key of [Changes]. A copy of another region's change has that region in its key, so that compaction
// keeps the last change of each.
func splitKey(key string) (facet Facet, id, region string) {
	name, rest, _ := strings.Cut(key, "/")
	id, region, _ = strings.Cut(rest, "/")
	return Facet(name), id, region
}

// Adopt returns the records that bring one record of the peer's [Changes] into a region's own.
func Adopt(region, peer, key string, change Subscription) []topology.Record[Subscription] {
	facet, id, from := splitKey(key)
	if path.Base(from) == region { // A region that has been renamed leaves changes that pass through both.
		return nil
	}
	key += "/" + peer
	if facet == Settings {
		change.Born = cmp.Or(change.Born, peer)
	}
	records := []topology.Record[Subscription]{{Key: key, Value: change}}
	if facet == Deletion { // This region may have written a URL or a secret too.
		records = append(records, (&Subscription{ID: id}).Records(Settings, Secrets)...)
	}
	return records
}
