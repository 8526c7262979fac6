package rank

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/views"
)

func (l *Lists) verify(ctx context.Context, check views.Verification) (recounted int, err error) {
	check.Progress("recounting hot lists from the log")
	wrong := false
	recounted, err = l.state.Verify(ctx, func(format string, args ...any) {
		wrong = true
		check.Differs(fmt.Sprintf(format, args...))
	})
	if err == nil && wrong && check.Repair {
		_, err = l.recount(ctx)
	}
	return recounted, err
}

func (l *Lists) explain(ctx context.Context, _ string, post codecs.Event) (reasons []string, _ error) {
	frozen, frozenErr := l.Frozen(post.ObjectID)
	if frozen {
		reasons = append(reasons, "anti-cheat or a reviewer keeps it out of hot lists")
	}
	refs, err := l.Refs(ctx)
	if place := slices.Index(refs, post.Ref()); place >= 0 {
		reasons = append(reasons, fmt.Sprintf("it has place %d in the global hot list", place+1))
	}
	return reasons, errors.Join(frozenErr, err)
}
