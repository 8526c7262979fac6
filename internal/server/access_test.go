package server_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/views/api"
)

const jwtSecret = "a secret of thirty-two bytes or more"

// tokenOf signs without the server's library, as an app would.
func tokenOf(user string) string {
	encode, mac := base64.RawURLEncoding.EncodeToString, hmac.New(sha256.New, []byte(jwtSecret))
	text := encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, user, time.Now().Add(time.Hour).Unix()))
	mac.Write([]byte(text))
	return text + "." + encode(mac.Sum(nil))
}

func (r running) as(key string) feedtest.Client {
	return feedtest.Client{T: r.T, URL: r.Server.URL, Key: key}
}

func guarded(t *testing.T) server.Options {
	o := options(t)
	o.IngestKey, o.ReadKey, o.JWTSecret, o.RateLimit = "ingest", "read", jwtSecret, map[api.Role]float64{api.EndUser: 0}
	return o
}

// lesserRoutes are all that ask for less than the service key. Opening another is a decision, made here.
var lesserRoutes = map[api.Access][]string{
	api.Public: {"GET /healthz", "GET /readyz", "GET /openapi.json", "GET /open/{name}", "GET /", "GET /console", "GET /console/{file:.*}"},
	api.Ingest: {"POST /events"},
	api.Read: {
		"GET /feed/timeline", "GET /feed/profile", "GET /feed/rank", "GET /feed/reco", "GET /search", "GET /posts/{id:.+}",
		"GET /posts/{id:.+}/comments", "GET /users/{id:.+}/followers", "GET /users/{id:.+}/following", "GET /mine",
	},
}

var pathVariable = regexp.MustCompile(`\{[^}]*\}`)

// walk calls a route about otter, whose id is also that of a post, as a reader unless that is empty.
func walk(c feedtest.Client, method string, route api.Route, reader string) feedtest.Reply {
	c.T.Helper()
	query := url.Values{}
	for name, value := range map[string]string{"actorId": "otter", "q": "river"} {
		if slices.Contains(route.Parameters, name) {
			query.Set(name, value)
		}
	}
	if reader != "" && route.Access == api.Read {
		query.Set("userId", reader)
	}
	reply, err := c.Try(method, pathVariable.ReplaceAllString(route.Path, "otter")+"?"+query.Encode(), strings.NewReader("[]"))
	require.NoError(c.T, err)
	return reply
}

func TestEveryRouteRefusesUnknownAndRepeatedParameters(t *testing.T) {
	s := start(t, options(t))
	for _, route := range s.API().Routes() {
		path := pathVariable.ReplaceAllString(route.Path, "otter")
		detail := problem(t, s.Expect(http.StatusBadRequest, route.Method, path+"?user_id=otter", "")).Detail
		require.Contains(t, detail, `"user_id" is not a query parameter`, route)
		for _, name := range route.Parameters {
			if name == api.Repeated("id") {
				continue
			}
			require.Contains(t, detail, name)
			twice := s.Expect(http.StatusBadRequest, route.Method, path+"?"+url.Values{name: {"1", "1"}}.Encode(), "")
			require.Contains(t, problem(t, twice).Detail, name+" is given 2 times", route)
		}
	}
	s.Expect(http.StatusOK, get, "/admin/dlq?id=1&id=2", "")
}

func TestAListOfFollowsIsReadAsItsReader(t *testing.T) {
	s := start(t, options(t))
	s.Send(event(1, "heron", "follow", "otter"), event(2, "newt", "follow", "otter"))
	s.Sync()
	const path = "/users/otter/followers?limit=1&userId="
	cursor := answer[struct {
		Cursor string `json:"cursor"`
	}](s, get, path+"vole", "").Cursor
	require.Contains(t, s.Expect(http.StatusOK, get, path+"vole&cursor="+cursor, "").Body, "newt")
	s.Expect(http.StatusBadRequest, get, path+"mink&cursor="+cursor, "")
}

func TestEveryRouteTakesOnlyItsCallers(t *testing.T) {
	hello := func(w http.ResponseWriter, r *http.Request) error {
		return api.WriteJSON(w, http.StatusOK, api.PathValue(r, "name")+api.Reader(r))
	}
	s := start(t, guarded(t), server.Extension{Routes: func(app *api.API) error {
		app.Handle(get, "/added/{name}", hello)
		app.HandleRead("/mine", hello)
		app.HandlePublic(get, "/open/{name}", hello)
		return nil
	}})
	s.Send(event(1, "otter", "post", "otter"))
	s.Sync()
	lesser := map[api.Access][]string{}
	for _, route := range s.API().Routes() {
		lesser[route.Access] = append(lesser[route.Access], route.Method+" "+route.Path)
		for _, c := range []struct {
			name, key string
			has       api.Access
			refusal   int
		}{
			{"no key", "", api.Public, http.StatusUnauthorized},
			{"a wrong key", s.Server.Key + "x", api.Public, http.StatusUnauthorized},
			{"the secret", jwtSecret, api.Public, http.StatusUnauthorized},
			{"a damaged token", tokenOf("otter") + "A", api.Public, http.StatusUnauthorized},
			{"the ingest key", "ingest", api.Ingest, http.StatusForbidden},
			{"the read key", "read", api.Read, http.StatusForbidden},
			{"the user's token", tokenOf("otter"), api.Read, http.StatusForbidden},
			{"another user's token", tokenOf("heron"), api.Public, http.StatusForbidden},
		} {
			reply, name := walk(s.as(c.key), route.Method, route, "otter"), fmt.Sprint(route, " with ", c.name)
			if route.Access == api.Public || route.Access == c.has {
				require.NotContains(t, []int{http.StatusUnauthorized, http.StatusForbidden}, reply.Status, name)
				require.True(t, route.Access == api.Public || reply.Status < 300, "%s: %s", name, reply.Body)
			} else {
				require.Equal(t, c.refusal, reply.Status, name)
				_ = problem(t, reply)
			}
			if route.Method == get {
				require.Equal(t, reply.Status, walk(s.as(c.key), http.MethodHead, route, "otter").Status, name)
			}
		}
	}
	for access, want := range lesserRoutes {
		require.ElementsMatch(t, want, lesser[access])
	}
	require.Subset(t, lesser[api.Service], []string{"GET /admin/stats", "GET /admin/export", "POST /webhooks", "GET /added/{name}"})
	require.Equal(t, `"heron"`+"\n", s.as(tokenOf("heron")).Expect(http.StatusOK, get, "/mine", "").Body)
	require.Equal(t, `"https://a/b"`+"\n", s.Expect(http.StatusOK, get, "/added/https:%2F%2Fa%2Fb", "").Body)
	_ = problem(t, s.as("").Expect(http.StatusUnauthorized, get, "/nothing", ""))
	_ = problem(t, s.Expect(http.StatusNotFound, get, "/nothing", ""))
	_ = problem(t, s.Expect(http.StatusMethodNotAllowed, get, "/events", ""))
}

func TestATokenShowsNothingThatIsAnotherUsers(t *testing.T) {
	s := start(t, guarded(t))
	write := func(second int, verb, id, visibility string) feedtest.Event {
		e := event(second, "otter", verb, id)
		e.Visibility, e.Content = visibility, new("river confidential")
		return e
	}
	s.Send(event(0, "otter", "protect", "otter"), event(0, "otter", "follow", "confidential-idol"), event(0, "confidential-fan", "follow", "otter"),
		write(1, "post", "otter", "public"), write(2, "post", "p2", "followers"), write(3, "post", "p3", "private"), write(4, "comment", "otter", "public"),
		event(5, "confidential-fan", "like", "otter"), event(5, "confidential-fan", "share", "otter"), event(6, "heron", "post", "h1"))
	s.Sync()
	otter, heron, shown := s.as(tokenOf("otter")), s.as(tokenOf("heron")), 0
	for _, route := range s.API().Routes() {
		if route.Access == api.Read {
			require.NotContains(t, walk(heron, get, route, "").Body, "confidential", route)
			if strings.Contains(walk(otter, get, route, "").Body, "confidential") {
				shown++
			}
		}
	}
	require.GreaterOrEqual(t, shown, 7, "the same requests show otter's own")
	require.Equal(t, s.Timeline("otter", 2), otter.Timeline("", 2))
	heron.Expect(http.StatusForbidden, get, "/users/confidential-idol/followers", "")

	page := otter.Page("/feed/timeline?limit=1")
	for _, path := range []string{
		"/feed/timeline?cursor=" + *page.Cursor, "/feed/timeline?since=" + page.Refresh,
		"/feed/profile?actorId=otter&cursor=" + *otter.Page("/feed/profile?actorId=otter&limit=1").Cursor,
		"/search?q=river&cursor=" + *otter.Page("/search?q=river&limit=1").Cursor,
	} {
		otter.Expect(http.StatusOK, get, path, "")
		heron.Expect(http.StatusBadRequest, get, path, "")
	}
}

func TestByDefaultOnlyEndUsersAreThrottled(t *testing.T) {
	o := guarded(t)
	parser, err := kong.New(&o.AccessFlags)
	require.NoError(t, err)
	o.AccessFlags = server.AccessFlags{}
	_, err = parser.Parse([]string{"--read-key=read", "--jwt-secret", jwtSecret, "--rate-limit=ingest=0.01", "--ingest-key=ingest"})
	require.NoError(t, err)
	s := start(t, o)
	throttled := func(key string, requests int) bool {
		return slices.ContainsFunc(make([]int, requests), func(int) bool {
			return walk(s.as(key), get, api.Route{Path: "/nothing"}, "").Status == http.StatusTooManyRequests
		})
	}
	require.False(t, throttled(tokenOf("otter"), 100))
	require.True(t, throttled(tokenOf("otter"), 10_000))
	require.False(t, throttled(s.Server.Key, 300))
	require.False(t, throttled("read", 300))
	s.as("ingest").Send(event(1, "otter", "post", "p1"))
	reply := s.as("ingest").Expect(http.StatusTooManyRequests, post, "/events", "[]")
	require.Contains(t, problem(t, reply).Detail, "0.01 requests a second")
	require.NotEmpty(t, reply.Header.Get("Retry-After"))
}

func TestBadAccessFlagsAreNamedAndSecretsAreNot(t *testing.T) {
	o, keys := options(t), httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(keys.Close)
	for want, flags := range map[string]server.AccessFlags{
		"--read-key must differ from --ingest-key": {IngestKey: "hunter2", ReadKey: "hunter2"},
		"--jwt-secret must have at least 32 bytes": {JWTSecret: "hunter2"},
		"--jwks-url must be":                       {JWKSURL: "keys:hunter2"},
		"--jwks-url needs --jwt-issuer":            {JWKSURL: keys.URL + "/hunter2"},
		"need --jwt-secret or --jwks-url":          {JWTAudience: "feeds"},
		"with no path":                             {CORSOrigins: []string{"https://app.example/"}},
		`"https://*example.com" must be like`:      {CORSOrigins: []string{"https://*example.com"}},
		`"users" is not one of`:                    {RateLimit: map[api.Role]float64{"users": 1}},
		"user must be 0, or from":                  {RateLimit: map[api.Role]float64{api.EndUser: math.NaN()}},
	} {
		o.AccessFlags = flags
		_, err := server.Start(t.Context(), o, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAKeySetNeedsOnlyOneOfIssuerAndAudience(t *testing.T) {
	o, keys := options(t), httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(keys.Close)
	for _, flags := range []server.AccessFlags{{JWKSURL: keys.URL, JWTIssuer: "app"}, {JWKSURL: keys.URL, JWTAudience: "feeds"}} {
		o.AccessFlags = flags
		s, _, err := server.Drive(t.Context(), o, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		require.NoError(t, s.Close())
	}
}
