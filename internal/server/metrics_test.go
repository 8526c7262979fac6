package server_test

import (
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
)

// scrape is the text of /metrics.
type scrape struct {
	t    testing.TB
	text string
}

func (r running) scrape() scrape {
	return scrape{r.T, r.Expect(http.StatusOK, get, "/metrics", "").Body}
}

// sum adds up a metric's series that have some labels. There must be one.
func (s scrape) sum(name string, labels ...string) (total float64) {
	s.t.Helper()
	found := false
	for _, match := range regexp.MustCompile(`(?m)^`+name+`(\{.*\})? (.*)$`).FindAllStringSubmatch(s.text, -1) {
		if !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(match[1], label) }) {
			value, err := strconv.ParseFloat(match[2], 64)
			require.NoError(s.t, err)
			total, found = total+value, true
		}
	}
	require.True(s.t, found, "%s %s is not exported", name, labels)
	return total
}

// requireDeployed makes sure that the rules, the dashboard and the manual name only metrics that are exported.
func (s scrape) requireDeployed() {
	for _, file := range []string{"deploy/prometheus/alerts.yml", "deploy/grafana/freshet.json", "docs/metrics.md"} {
		text, err := os.ReadFile("../../" + file)
		require.NoError(s.t, err)
		names := regexp.MustCompile(`[^:\w]((?:freshet|process|go)_\w+)`).FindAllSubmatch(text, -1)
		require.Greater(s.t, len(names), 10, file)
		for _, name := range names {
			if runtime.GOOS != "linux" && strings.HasPrefix(string(name[1]), "process_") {
				continue // Other systems tell less of a process.
			}
			exported := regexp.MustCompile(`(?m)^` + string(name[1]) + `(_bucket)?[{ ]`)
			require.True(s.t, exported.MatchString(s.text), "%s names %s", file, name[1])
		}
	}
}

func TestMetricsFollowTheServerThroughARebuild(t *testing.T) {
	const timeline, secret = `route="/feed/timeline"`, "confidential"
	o := options(t)
	s := start(t, o)
	began := time.Now()
	s.Send(event(1, secret+"-reader", "follow", secret), event(2, secret, "post", secret+"1"), event(3, secret, "post", secret+"2"))
	s.Sync() // Otherwise one commit might hide it if the refused delete wrote its post to the index again.
	s.Send(event(4, "thief", "delete", secret+"1"))
	s.Sync()
	s.objects(secret + "-stranger")
	s.warm(secret + "-reader")
	s.objects(secret + "-reader")
	s.objects(secret + "-reader")
	s.Expect(http.StatusBadRequest, get, "/feed/timeline", "")
	s.Expect(http.StatusNotFound, get, "/posts/"+secret, "")
	s.Expect(http.StatusNotFound, get, "/"+secret, "")
	s.Expect(http.StatusOK, http.MethodPatch, "/admin/settings", `{"push-limit":77}`)
	s.LastAudit.Store(&app.Audit{At: time.Now(), Differences: []topology.Balance{{Stream: "entries", Group: "fanout", Emitted: topology.Tally{Count: 3}}}})
	var m scrape
	testenv.Await(t, "a sample of the time to visibility", func() bool { m = s.scrape(); return m.sum("freshet_event_visible_seconds_count") > 0 })
	m.requireDeployed()
	require.NotContains(t, m.text, secret)
	for _, c := range []struct {
		want   float64
		name   string
		labels []string
	}{
		{1, "freshet_ready", nil}, {3, "freshet_service_up", nil}, {77, "freshet_push_limit", nil}, {2, "freshet_posts_indexed_total", nil},
		{2, "freshet_timeline_reads_total", []string{"hit"}}, {1, "freshet_timeline_reads_total", []string{"miss"}},
		{3, "freshet_http_requests_total", []string{timeline, "2xx"}}, {3, "freshet_http_requests_total", []string{"4xx"}},
		{4, "freshet_http_request_seconds_count", []string{timeline}}, {0, "freshet_redis_errors_total", nil}, {0, "freshet_search_errors_total", nil},
		{4, "freshet_processor_handled_total", []string{`group="route"`}}, {1, "freshet_processor_dead_letters_total", nil},
		{1, "freshet_dead_letters", []string{`group="posts"`}}, {0, "freshet_processor_lag", []string{`group="posts"`}},
		{3, "freshet_audit_difference", []string{`stream="entries"`, `group="fanout"`}},
	} {
		require.InDelta(t, c.want, m.sum(c.name, c.labels...), 0, "%s %s", c.name, c.labels)
	}
	for name, labels := range map[string][]string{
		"freshet_storage_bytes": {"kafka", "search", "state"}, "freshet_redis_commands_total": {"read", "write"}, "freshet_redis_written_bytes_total": {""},
		"freshet_search_seconds_count": {"write", "refresh", "feed"}, "freshet_processor_latency_seconds_sum": {`"posts"`}, "freshet_event_visible_seconds_sum": {""},
	} {
		for _, label := range labels {
			require.Positive(t, m.sum(name, label), "%s %s", name, label)
		}
	}
	require.Less(t, m.sum("freshet_event_visible_seconds_sum"), time.Since(began).Seconds())
	if o.Redis != "" {
		require.Positive(t, m.sum("freshet_storage_bytes", "redis"))
	}

	s.Expect(http.StatusOK, post, "/admin/rebuild", "")
	testenv.Await(t, "generation 2", func() bool { m = s.scrape(); return m.sum("freshet_generation") == 2 })
	s.objects(secret + "-reader")
	m = s.scrape()
	require.InDelta(t, 4, m.sum("freshet_http_requests_total", timeline, "2xx"), 0)
	require.InDelta(t, 1, m.sum("freshet_timeline_reads_total", `generation="2"`), 0)
	require.InDelta(t, 4, m.sum("freshet_processor_handled_total", `group="route"`, `generation="2"`, `stage="live"`), 0)
}

func TestAnUnreadyServerDescribesItself(t *testing.T) {
	s := unready(t)
	d := describedBy(s)
	d.call(http.StatusServiceUnavailable, get, "/readyz", "")
	d.call(http.StatusServiceUnavailable, get, "/feed/rank", "")
	testenv.Await(t, "a held processor", func() bool { return s.scrape().sum("freshet_processor_state", `group="stuck"`, "held") == 1 })
	m := s.scrape()
	require.Zero(t, m.sum("freshet_ready"))
	require.Positive(t, m.sum("freshet_processor_lag", `group="stuck"`))
	require.Positive(t, m.sum("freshet_processor_retries_total", `group="stuck"`))
	require.InDelta(t, 1, m.sum("freshet_http_requests_total", `access="read"`, "5xx"), 0)
}
