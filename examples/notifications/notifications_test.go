package notifications_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/examples/notifications"
	"github.com/freshetfeed/freshet/freshettest"
)

func TestLikesWithinAMinuteMakeOneNotice(t *testing.T) {
	app := freshettest.Start(t, notifications.Extension())
	do := func(verb, object string, actors ...string) {
		for _, actor := range actors {
			app.Send(fmt.Sprintf(`{"actorId":%q,"verb":%q,"objectId":%q}`, actor, verb, object))
		}
	}
	inbox := func() (texts []string) {
		var lines []struct{ Text string }
		require.NoError(t, json.Unmarshal([]byte(app.Get("/notifications?userId=author")), &lines))
		for _, line := range lines {
			texts = append(texts, line.Text)
		}
		return texts
	}
	do("post", "p1", "author")
	do("mute", "noisy", "author")
	do("like", "p1", "A", "B", "author", "noisy", "C", "A", "D")
	require.Empty(t, inbox())

	require.NoError(t, app.Advance(time.Minute))
	do("like", "p1", "B", "E")
	require.NoError(t, app.Restart())
	require.NoError(t, app.Advance(time.Minute))
	require.Equal(t, []string{"E liked your post", "A and 3 others liked your post"}, inbox())

	do("delete", "p1", "author")
	require.Empty(t, inbox())
}
