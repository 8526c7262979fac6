package trending_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/examples/trending"
	"github.com/freshetfeed/freshet/freshettest"
)

func TestTheLatestHourLeads(t *testing.T) {
	app := freshettest.Start(t, trending.Extension())
	post := func(clock, tags, visibility string) {
		app.Send(fmt.Sprintf(`{"actorId":"a","verb":"post","publishAt":"2026-01-31T%s:00Z","tags":[%s],"visibility":%q}`, clock, tags, visibility))
	}
	post("10:50", `"old","old"`, "public")
	post("11:10", `"rain","ice"`, "public")
	post("11:30", `"rain"`, "public")
	post("11:40", `"secret"`, "private")
	post("12:02", `"next"`, "public")
	require.NoError(t, app.Advance(time.Minute))

	require.JSONEq(t, `[{"tag":"rain","count":2,"end":"2026-01-31T12:00:00Z"},{"tag":"ice","count":1,"end":"2026-01-31T12:00:00Z"}]`, app.Get("/trending"))
}
