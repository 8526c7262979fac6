package webhooks

import (
	"errors"
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
)

// MaxRuleValues is the most values that one rule may list.
const MaxRuleValues = 1000

// Rules choose a webhook's events. Each rule that is given must match, by any one of its values. [Rules.Checked] sorts
// the lists, which matching relies on.
type Rules struct {
	ActorIDs []string      `json:"actorIds,omitempty"`
	Verbs    []codecs.Verb `json:"verbs,omitempty"`
	Tags     []string      `json:"tags,omitempty"`
	// Visibilities are those of the posts that go out. The default is public.
	Visibilities []string `json:"visibilities,omitempty"`
}

// Wire implements [codecs.Wired].
func (r *Rules) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.List(w, &r.ActorIDs, codecs.Text)
	codecs.List(w, &r.Verbs, codecs.Text)
	codecs.List(w, &r.Tags, codecs.Text)
	codecs.List(w, &r.Visibilities, codecs.Text)
}

// Checked returns the rules in their stored form, or says what is wrong with them.
func (r Rules) Checked() (checked Rules, _ error) {
	var errs [4]error
	checked.ActorIDs, errs[0] = checkRule("actorIds", r.ActorIDs, func(id string) (string, error) { return id, codecs.CheckID(id) })
	checked.Verbs, errs[1] = checkRule("verbs", r.Verbs, codecs.ParseVerb)
	checked.Tags, errs[2] = checkRule("tags", r.Tags, func(tag string) (string, error) {
		if len(tag) > codecs.MaxTagBytes {
			return "", fmt.Errorf("has %d bytes, over the limit of %d", len(tag), codecs.MaxTagBytes)
		}
		return tag, nil
	})
	checked.Visibilities, errs[3] = checkRule("visibilities", r.Visibilities, func(text string) (string, error) {
		v, err := codecs.ParseVisibility(text)
		return v.String(), err
	})
	if data, _ := rulesCodec.Append(nil, checked); len(data) > maxRulesBytes {
		return checked, fmt.Errorf("rules take %d bytes, over the limit of %d", len(data), maxRulesBytes)
	}
	return checked, errors.Join(errs[:]...)
}

// maxRulesBytes lets a subscription, with its former rules, fit in one record.
const maxRulesBytes = 256 << 10

var rulesCodec = codecs.Binary[Rules]()

func checkRule[T ~string](name string, values []T, parse func(string) (T, error)) (parsed []T, _ error) {
	if len(values) > MaxRuleValues {
		return nil, fmt.Errorf("rules.%s has %d values, over the limit of %d", name, len(values), MaxRuleValues)
	}
	for i, text := range values {
		value, err := parse(string(text))
		if err != nil {
			return nil, fmt.Errorf("rules.%s[%d]: %w", name, i, err)
		}
		parsed = append(parsed, value)
	}
	slices.Sort(parsed)
	return slices.Compact(parsed), nil
}

func has[T ~string](sorted []T, value T) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}

// sequels lists the verbs that go out by default, each with those that change or withdraw it.
var sequels = map[codecs.Verb][]codecs.Verb{
	codecs.Post:    {codecs.Edit, codecs.Delete},
	codecs.Comment: {codecs.Edit, codecs.Delete},
	codecs.Like:    {codecs.Unlike},
	codecs.Share:   {codecs.Unshare, codecs.Edit, codecs.Delete},
}

// isSequel reports whether a verb goes only to the webhooks that what it names went to.
func isSequel(v codecs.Verb) bool {
	return v == codecs.Edit || v == codecs.Delete || v == codecs.Unlike || v == codecs.Unshare
}

// isNotice reports whether a verb takes something out of sight, or puts it back. It must get through although its
// object no longer shows, so it goes out without text.
func isNotice(v codecs.Verb) bool {
	return isSequel(v) && v != codecs.Edit || v.AboutSelf() || v.Moderates()
}

// wants reports whether events of a verb are sent.
func (r *Rules) wants(v codecs.Verb) bool {
	if len(r.Verbs) == 0 {
		return sequels[v] != nil || isSequel(v)
	}
	return has(r.Verbs, v)
}

// follows reports whether events of a verb, or their sequels, are sent.
func (r *Rules) follows(v codecs.Verb) bool {
	return r.wants(v) || slices.ContainsFunc(sequels[v], r.wants)
}

func (r *Rules) allows(v codecs.Visibility) bool {
	if len(r.Visibilities) == 0 {
		return v == codecs.Public
	}
	return has(r.Visibilities, v.String())
}

// match reports whether the webhook follows an event that is no sequel.
func (r *Rules) match(e *codecs.Event) bool {
	return r.follows(e.Verb) && (len(r.ActorIDs) == 0 || has(r.ActorIDs, e.ActorID)) &&
		(len(r.Tags) == 0 || slices.ContainsFunc(e.Tags, func(tag string) bool { return has(r.Tags, tag) }))
}

// Standing is how an event may be shown at present, as the feeds' visibility rule has it.
type Standing struct {
	// Public is set if a stranger may see its actor and its object.
	Public bool
	// Unlisted is set if the post at its root is unlisted.
	Unlisted bool
	// Textless is set if a stranger may be told of it, but not of its text.
	Textless bool
	// Post is the post that it creates or edits, as last edited, if its author still sees that.
	Post *codecs.Event
}

// Disclose returns what a webhook with these rules may be told of an event now, if anything.
func (r *Rules) Disclose(e codecs.Event, s Standing) (codecs.Event, bool) {
	shown := s.Public && e.Verb != codecs.Post && (!s.Unlisted || r.allows(codecs.Unlisted))
	if s.Post != nil {
		widest := codecs.Followers // A public post that strangers do not see is a protected account's.
		if s.Public {
			widest = codecs.Public
		}
		shown = r.allows(widest.Narrower(s.Post.Visibility)) && (e.Visibility == codecs.Public || r.allows(e.Visibility))
	}
	switch {
	case isNotice(e.Verb), shown && s.Textless, !shown && e.Verb == codecs.Edit && e.Visibility != codecs.Public:
		return e.WithoutText(), true
	case shown && e.Verb == codecs.Edit && s.Post != nil:
		// The edit's own text may have been written, and replaced, while the post was out of sight.
		if e.Given&codecs.HasContent != 0 {
			e.Content = s.Post.Content
		}
		if e.Given&codecs.HasTags != 0 {
			e.Tags = s.Post.Tags
		}
		if e.Given&codecs.HasMeta != 0 {
			e.Meta = s.Post.Meta
		}
	}
	return e, shown
}
