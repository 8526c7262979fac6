package activitystreams

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/html"

	"github.com/freshetfeed/freshet/codecs"
)

// A comment has no visibility of its own: whoever may see the post may see it.
const privateReply = Skipped("a reply that is not public")

// authors lists the accounts to which a post is credited, groups last.
func authors(post object) []object {
	all := append(post.all("actor"), post.all("attributedTo")...)
	all = slices.DeleteFunc(all, func(o object) bool { return o.id() == "" })
	people := slices.DeleteFunc(slices.Clone(all), func(o object) bool { return o.is("Group") })
	return append(people, all...)
}

// bare reads a post that comes without an activity as its author's Create.
func bare(post object, around audience) (codecs.Event, error) {
	by := authors(post)
	if len(by) == 0 {
		return codecs.Event{}, noUse("%s without an author's id", post.kind())
	}
	return create(codecs.Event{ActorID: by[0].id()}, object{"actor": map[string]any(by[0])}, post, around)
}

func create(e codecs.Event, o, post object, around audience) (codecs.Event, error) {
	if err := describe(&e, post); err != nil {
		return e, err
	}
	visibility := around.with(post, o.first("actor")).visibility()
	if len(post.all("inReplyTo")) > 0 {
		if !isOpen(visibility) {
			return e, privateReply
		}
		// Updates and deletes name a reply by its own id, not by that of its Create.
		e.Verb, e.ActivityID, e.ObjectID = codecs.Comment, cmp.Or(post.id(), e.ActivityID), post.first("inReplyTo").id()
	} else {
		e.Verb, e.ActivityID, e.ObjectID = codecs.Post, cmp.Or(e.ActivityID, post.id()), post.id()
		e.Visibility, e.Given = visibility, e.Given|codecs.HasVisibility
		if community := post.first("audience"); !isPublic(community) {
			e.Scope = community.id()
		}
	}
	err := date(&e, post.text("published"), o.text("published"))
	return e, err
}

func (item Item) update(e codecs.Event, o, post object, around audience) (_ codecs.Event, err error) {
	if e.ObjectID, err = o.oneID("object"); err != nil {
		return e, err
	}
	if err := describe(&e, post); err != nil {
		return e, err
	}
	e.Verb, around = codecs.Edit, around.with(post, o.first("actor"))
	if reply := len(post.all("inReplyTo")) > 0; reply && around.restricted() {
		return e, privateReply
	} else if !reply && around.addressed {
		e.Visibility, e.Given = around.visibility(), e.Given|codecs.HasVisibility
	}
	// A server sends the whole post, so what it leaves out is gone. A client sends only what has changed.
	if post["published"] != nil {
		e.Meta, e.Given = cmp.Or(e.Meta, "{}"), e.Given|codecs.HasContent|codecs.HasTags|codecs.HasMeta
	} else if post.translated("content") == "" { // The title or the summary must not replace the text.
		e.Content, e.Given = "", e.Given&^codecs.HasContent
		if post.translated("name") != "" && e.Given&codecs.HasVisibility == 0 {
			return e, Skipped("an update of a title without the text")
		}
	}
	// Servers also send a post again that nobody has edited, as when a poll's tally changes. Dated on receipt, that would
	// beat the real edits that followed it, so it gets the time of the post. Only a request is received as it happens.
	unedited := ""
	if item.Archived || item.Collected || post.is("Question") {
		unedited = post.text("published")
	}
	err = date(&e, post.text("updated"), o.text("updated"), o.text("published"), unedited)
	return e, err
}

// details is what an event's meta keeps of a post.
type details struct {
	URL         string   `json:"url,omitzero"`
	Summary     string   `json:"summary,omitzero"`
	Sensitive   bool     `json:"sensitive,omitzero"`
	Attachments []string `json:"attachments,omitzero"`
	// Options are the answers that a poll offers, and Multiple is set if a voter may choose several.
	Options  []string `json:"options,omitzero"`
	Multiple bool     `json:"multiple,omitzero"`
}

// describe fills in the event's text.
func describe(e *codecs.Event, post object) error {
	if post.isLink() {
		return invalid("object", "is only a link, which is not fetched: embed the post")
	}
	if by := authors(post); len(by) > 0 && !slices.ContainsFunc(by, func(o object) bool { return o.id() == e.ActorID }) {
		return invalid("actor", "is not the author that the object names")
	}
	content := post.translated("content")
	if media := post.text("mediaType"); !strings.HasPrefix(media, "text/") || strings.HasPrefix(media, "text/html") {
		content = plain(content)
	}
	meta := details{URL: post.first("url").id(), Summary: plain(post.translated("summary"))}
	e.Content = cmp.Or(strings.TrimSpace(post.translated("name")+"\n\n"+content), meta.Summary)
	if e.Content != "" {
		e.Given |= codecs.HasContent
	}
	for _, tag := range post.all("tag") {
		if name := strings.TrimPrefix(tag.text("name"), "#"); tag.is("Hashtag") && name != "" {
			e.Tags, e.Given = append(e.Tags, name), e.Given|codecs.HasTags
		}
	}
	meta.Sensitive, _ = post["sensitive"].(bool)
	for _, attachment := range post.all("attachment") {
		if url := cmp.Or(attachment.first("url").id(), attachment.id()); url != "" {
			meta.Attachments = append(meta.Attachments, url)
		}
	}
	for _, option := range slices.Concat(post.all("oneOf"), post.all("anyOf")) {
		name := cmp.Or(option.translated("name"), option.id())
		if name != "" {
			meta.Options = append(meta.Options, name)
		}
	}
	meta.Multiple = len(post.all("anyOf")) > 0
	text, err := json.Marshal(meta)
	if string(text) != "{}" {
		e.Meta, e.Given = string(text), e.Given|codecs.HasMeta
	}
	return err
}

// translated returns a text, or else the first of its translations by language tag.
func (o object) translated(name string) string {
	translations, _ := o[name+"Map"].(map[string]any)
	if text := o.text(name); text != "" || len(translations) == 0 {
		return text
	}
	return object(translations).text(slices.Min(slices.Collect(maps.Keys(translations))))
}

// plain returns the text of some HTML, with its paragraphs and line breaks.
func plain(markup string) string {
	if !strings.ContainsAny(markup, "<&") {
		return markup
	}
	var text strings.Builder
	breaks, hidden := 0, false
	for tokens := html.NewTokenizer(strings.NewReader(markup)); tokens.Next() != html.ErrorToken; {
		switch token := tokens.Token(); {
		case token.Type == html.TextToken:
			if breaks > 0 {
				token.Data = strings.TrimLeft(token.Data, " \t\n")
			}
			if !hidden && token.Data != "" {
				text.WriteString("\n\n"[:breaks] + token.Data)
				breaks = 0
			}
		case token.Data == "script" || token.Data == "style":
			hidden = token.Type == html.StartTagToken
		case token.Data == "br":
			breaks = min(breaks+1, 2)
		case slices.Contains([]string{"li", "tr", "td", "th", "dt", "dd"}, token.Data):
			breaks = max(breaks, 1)
		case slices.Contains([]string{"p", "div", "blockquote", "pre", "hr", "figure", "h1", "h2", "h3", "h4", "h5", "h6"}, token.Data):
			breaks = 2
		}
	}
	return strings.TrimSpace(text.String())
}
