package posts

import "github.com/freshetfeed/freshet/codecs"

// Post is a post, a comment or a share as last edited. A deleted one keeps its ids and time, and nothing that it said.
type Post struct {
	codecs.Event
	Deleted bool
	Hidden  bool // by a moderator, or for a moment while a change may mean it
	// PostAuthor, in a share, wrote its post. It is empty until that has arrived.
	PostAuthor string
}

// Exists reports whether the post is there and not deleted, or the share not withdrawn.
func (p *Post) Exists() bool { return p.ActivityID != "" && !p.Deleted && p.Verb != codecs.Unshare }

// Stands reports whether the post exists and is not hidden.
func (p *Post) Stands() bool { return p.Exists() && !p.Hidden }

// Wire implements [codecs.Wired].
func (p *Post) Wire(w *codecs.Wire) {
	if w.VersionIf(2, p.PostAuthor != "") >= 2 {
		codecs.Text(w, &p.PostAuthor)
	}
	p.Event.Wire(w)
	codecs.Bool(w, &p.Deleted)
	codecs.Bool(w, &p.Hidden)
}

// Reply is a share or a comment that began or ceased to stand.
type Reply struct {
	Verb   codecs.Verb
	Ref    codecs.Ref
	Stands bool
}

// Wire implements [codecs.Wired].
func (r *Reply) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Text(w, &r.Verb)
	r.Ref.Wire(w)
	codecs.Bool(w, &r.Stands)
}

// revision merges all edits and deletes of one item, in any order.
type revision struct {
	edited  codecs.Event    // the fields in its Given
	claims  [4]codecs.Claim // of the edit that gave each
	deleted bool
}

// editable lists the fields that an edit can change, in the order of revision.claims.
var editable = [4]struct {
	field codecs.Fields
	copy  func(to, from *codecs.Event)
}{
	{codecs.HasContent, func(to, from *codecs.Event) { to.Content = from.Content }},
	{codecs.HasTags, func(to, from *codecs.Event) { to.Tags = from.Tags }},
	{codecs.HasMeta, func(to, from *codecs.Event) { to.Meta = from.Meta }},
	{codecs.HasVisibility, func(to, from *codecs.Event) { to.Visibility = from.Visibility }},
}

func (r *revision) Wire(w *codecs.Wire) {
	w.Version(1)
	r.edited.Wire(w)
	for i := range r.claims {
		codecs.Int(w, &r.claims[i].At)
		codecs.Text(w, &r.claims[i].ActivityID)
	}
	codecs.Bool(w, &r.deleted)
}

func (r revision) with(e codecs.Event) revision {
	if r.deleted || e.Verb == codecs.Delete {
		return revision{deleted: true}
	}
	for i, f := range editable {
		if e.Given&f.field != 0 && (r.edited.Given&f.field == 0 || e.Claim().Beats(r.claims[i])) {
			f.copy(&r.edited, &e)
			r.edited.Given |= f.field
			r.claims[i] = e.Claim()
		}
	}
	return r
}

func (r revision) applyTo(p Post) Post {
	if r.deleted {
		p.Event, p.Deleted = p.WithoutText(), true
		return p
	}
	for _, f := range editable {
		if r.edited.Given&f.field != 0 {
			f.copy(&p.Event, &r.edited)
			p.Given |= f.field
		}
	}
	return p
}
