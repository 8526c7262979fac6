package views

import (
	"context"

	"github.com/freshetfeed/freshet/codecs"
)

// HotLists is what the kernel needs of hot lists, for suggestions and for the features that build on them.
type HotLists interface {
	// Refs returns the global list, best first.
	Refs(ctx context.Context) ([]codecs.Ref, error)
	// Frozen reports whether a post is kept out of the lists.
	Frozen(postID string) (bool, error)
}

// UseHot plugs hot lists in. It must be called before any read.
func (f *Feeds) UseHot(lists HotLists) { f.hot = lists }

// HotLists returns what [Feeds.UseHot] was given, or nil.
func (f *Feeds) HotLists() HotLists { return f.hot }

// RepairHooks are a feature's part in the commands verify, explain and replay. Any of them may be nil.
type RepairHooks struct {
	// Verify compares what the feature serves with the log, and returns how many posts it has recounted.
	Verify func(ctx context.Context, check Verification) (recounted int, err error)
	// Explain returns what the feature knows about a post and a reader, a sentence for each fact.
	Explain func(ctx context.Context, reader string, post codecs.Event) ([]string, error)
	// Replay writes what the feature keeps in Redis again.
	Replay func(ctx context.Context) error
}

// Verification is one run of verify, as a feature sees it.
type Verification struct {
	// Repair asks the feature to mend what it finds.
	Repair bool
	// Progress tells the operator of a step, and Differs of something that is wrong.
	Progress, Differs func(sentence string)
}

// AddRepairHooks plugs a feature's hooks in. It must be called before any read.
func (f *Feeds) AddRepairHooks(hooks RepairHooks) { f.hooks = append(f.hooks, hooks) }

// RepairHooks returns the hooks of every feature, in the order in which they were added.
func (f *Feeds) RepairHooks() []RepairHooks { return f.hooks }
