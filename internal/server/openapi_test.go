package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/internal/feedtest"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/internal/testenv"
	"github.com/freshetfeed/freshet/processors/ingest"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/api"
)

// described makes requests, and holds them and their answers against the server's own document.
type described struct {
	feedtest.Client
	document  *openapi3.T
	router    routers.Router
	succeeded map[string]bool // by operation
}

func describedBy(s running) described {
	text := []byte(s.as("").Expect(http.StatusOK, get, "/openapi.json", "").Body)
	load := func() *openapi3.T {
		document, err := openapi3.NewLoader().LoadFromData(text)
		require.NoError(s.T, err)
		require.NoError(s.T, document.Validate(s.T.Context()))
		return document
	}
	require.Equal(s.T, "3.1.0", load().OpenAPI)
	// Clients must expect further members, but the server must send none that the document lacks.
	text = regexp.MustCompile(`("additionalProperties":false,)?("description":"[^"]*",)?"properties":`).ReplaceAll(text, []byte(`"additionalProperties":false,"properties":`))
	document := load()
	router, err := gorillamux.NewRouter(document)
	require.NoError(s.T, err)
	return described{s.Client, document, router, map[string]bool{}}
}

// call makes a request that must get a status, and returns the text members of the answer.
func (d described) call(status int, method, path, body string) map[string]string {
	d.T.Helper()
	reply, name := d.Expect(status, method, path, body), method+" "+path
	request := httptest.NewRequestWithContext(d.T.Context(), method, path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	route, variables, err := d.router.FindRoute(request)
	require.NoError(d.T, err, name)
	options := &openapi3filter.Options{IncludeResponseStatus: true, SkipSettingDefaults: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	asked := &openapi3filter.RequestValidationInput{Request: request, PathParams: variables, Route: route, Options: options}
	if status < http.StatusBadRequest {
		d.succeeded[route.Operation.OperationID] = true
		require.NoError(d.T, openapi3filter.ValidateRequest(d.T.Context(), asked), name)
		for parameter := range request.URL.Query() {
			require.NotNil(d.T, route.Operation.Parameters.GetByInAndName("query", parameter), "%s: %s", name, parameter)
		}
	}
	values := []string{reply.Body}
	if kind := reply.Header.Get("Content-Type"); kind == "application/jsonl" || kind == "application/x-ndjson" {
		values = slices.Collect(strings.Lines(reply.Body)) // The schema is that of each line.
		require.NotEmpty(d.T, values, name)
	}
	for _, value := range values {
		answered := &openapi3filter.ResponseValidationInput{RequestValidationInput: asked, Status: status, Header: reply.Header, Options: options}
		require.NoError(d.T, openapi3filter.ValidateResponse(d.T.Context(), answered.SetBodyBytes([]byte(value))), name)
	}
	members := map[string]string{}
	_ = json.Unmarshal([]byte(reply.Body), &members) // It skips what is not text.
	return members
}

func init() {
	openapi3filter.RegisterBodyDecoder("application/jsonl", openapi3filter.JSONBodyDecoder)
	openapi3filter.RegisterBodyDecoder("application/x-ndjson", openapi3filter.JSONBodyDecoder)
}

// queryParameters returns an operation's query parameters as a route declares them, in order.
func queryParameters(operation *openapi3.Operation) (names []string) {
	for _, parameter := range operation.Parameters {
		switch p := parameter.Value; {
		case p.In != openapi3.ParameterInQuery:
		case p.Schema.Value.Type.Is(openapi3.TypeArray):
			names = append(names, api.Repeated(p.Name))
		default:
			names = append(names, p.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (d described) requireRoutes(routes []api.Route) {
	schemes := map[api.Access][]string{api.Read: {"serviceKey", "readKey", "userToken"}, api.Ingest: {"serviceKey", "ingestKey"}, api.Service: {"serviceKey"}}
	var served, listed []string
	for _, route := range routes {
		if route.Path != "/" && !strings.HasPrefix(route.Path, "/console") { // Those are files for a browser.
			params := slices.Sorted(slices.Values(route.Parameters))
			served = append(served, fmt.Sprintln(route.Method, strings.ReplaceAll(route.Path, ":.+}", "}"), route.Access, schemes[route.Access], params))
		}
	}
	for path, item := range d.document.Paths.Map() {
		for method, operation := range item.Operations() {
			var takes []string
			for _, one := range *operation.Security {
				takes = slices.AppendSeq(takes, maps.Keys(one))
			}
			listed = append(listed, fmt.Sprintln(method, path, operation.Extensions["x-access"], takes, queryParameters(operation)))
			require.NotNil(d.T, operation.Responses.Status(http.StatusBadRequest), "%s %s can answer 400", method, path)
		}
	}
	require.ElementsMatch(d.T, served, listed, "the routes, and the features' openapi.yaml")
}

func TestOpenAPIIsTrueToTheServer(t *testing.T) {
	const ok, patch = http.StatusOK, http.MethodPatch
	o, receiver := guarded(t), httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	o.Webhooks.Allow, o.RateLimit[api.IngestKey] = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, 0.01
	s := start(t, o)
	d := describedBy(s).withoutRegions()
	d.requireRoutes(s.API().Routes())

	hook := "/webhooks/" + d.call(http.StatusCreated, post, "/webhooks", `{"url":"`+receiver.URL+`","ownerId":"otter","rules":{"verbs":["post"],"tags":["fish"]}}`)["webhookId"]
	d.call(http.StatusAccepted, post, "/events?lane=bulk", `{"actorId":7,"verb":"follow","objectId":"otter","publishAt":1700000000}`)
	d.call(ok, post, "/events?wait=true", `[
		{"activityId":"p","actorId":"otter","verb":"post","targetId":"t","content":"river","tags":["fish"],"scope":"s","meta":{"a":[1]},"embedding":[0.5,1]},
		{"activityId":"q","actorId":"otter","verb":"post","content":"river"}, {"activityId":"r","actorId":"otter","verb":"post","objectType":"post","visibility":"unlisted"},
		{"actorId":"heron","verb":"follow","objectId":"otter"}, {"actorId":"heron","verb":"share","objectId":"p"}, {"actorId":"heron","verb":"like","objectId":"q"},
		{"actorId":"heron","verb":"comment","objectId":"p","content":"nice"}, {"activityId":"theft","actorId":"heron","verb":"delete","objectId":"p"}]`)
	window := fmt.Sprintf(`{"from":%q,"to":%q}`, epoch.Format(time.RFC3339), time.Now().Format(time.RFC3339Nano))
	first := d.call(ok, get, "/feed/timeline?userId=heron&limit=1", "")
	for _, request := range []string{
		"POST /admin/sync", "POST /admin/reviews/p/approve", "POST /admin/reviews/q/reject", "POST /admin/reconcile", "POST /admin/audit",
		"GET /feed/timeline?userId=heron&cursor=" + url.QueryEscape(first["cursor"]), "GET /feed/timeline?userId=heron&since=" + url.QueryEscape(first["refresh"]),
		"GET /feed/timeline?userId=newt", "GET /feed/profile?actorId=heron&userId=otter", "GET /feed/rank?scope=s&perAuthor=2", "GET /feed/reco?userId=newt",
		"GET /search?q=river", "GET /posts/p?userId=heron", "GET /posts/p/comments", "GET /users/otter/followers?limit=1&userId=heron", "GET /users/heron/following",
		"GET /admin/reviews?state=rejected", "GET /admin/stats?by=tag", "GET /admin/scores?limit=5", "GET /admin/experiments", "GET /admin/export",
		"GET /admin/export?actorId=otter",
		"GET /healthz", "GET /readyz", "GET /openapi.json", "GET /metrics", "GET /admin/status", "GET /admin/topology", "GET /admin/topology?format=json", "GET /admin/audit",
		`PATCH /admin/settings {"push-limit":5,"active-window":"24h","push-rate":null}`, "GET /admin/settings", "POST /admin/replay " + window, `POST /admin/verify {"sample":5}`,
		"GET /admin/trace?activityId=theft", "GET /admin/explain?userId=heron&objectId=p", "GET /admin/tables/posts?prefix=p",
		"GET /admin/dlq?limit=5", "GET /admin/dlq?id=0", "POST /admin/dlq/replay?processor=posts", "POST /admin/dlq/drop?all=true",
		"GET /webhooks?ownerId=otter", "GET " + hook, "PATCH " + hook + ` {"enabled":true}`, "POST " + hook + "/rotate",
	} {
		words := strings.SplitN(request+" ", " ", 3)
		d.call(ok, words[0], words[1], strings.TrimSpace(words[2]))
	}
	testenv.Await(t, "a delivery", func() bool { return strings.Contains(s.Expect(ok, get, hook+"/attempts", "").Body, "messageId") })
	d.call(ok, get, hook+"/attempts", "")
	d.call(ok, get, "/replays/"+d.call(http.StatusAccepted, post, hook+"/replay", window)["jobId"], "")
	d.call(ok, get, hook+"/replays", "")
	d.call(http.StatusNoContent, http.MethodDelete, hook, "")

	d.call(http.StatusNotFound, get, hook, "")
	d.call(http.StatusNotFound, get, "/posts/none", "")
	d.call(http.StatusBadRequest, get, "/feed/rank?limit=0", "")
	d.call(http.StatusBadRequest, patch, "/admin/settings", `{"limit":1}`)
	d.call(http.StatusUnprocessableEntity, post, "/events", `{"verb":"post"}`)
	d.call(http.StatusUnprocessableEntity, post, "/webhooks", `{}`)
	d.call(http.StatusConflict, post, "/admin/rebuild", `{"processor":"posts"}`)
	as := func(key string) described { return described{s.as(key), d.document, d.router, d.succeeded} }
	as("").call(http.StatusUnauthorized, get, "/admin/status", "")
	as("ingest").call(http.StatusForbidden, get, "/feed/rank", "")
	as("ingest").call(http.StatusTooManyRequests, post, "/events", "[]")
	d.call(ok, post, "/admin/rebuild", "{}")

	for _, item := range d.document.Paths.Map() {
		for _, operation := range item.Operations() {
			require.True(t, d.succeeded[operation.OperationID], "this test must call %s", operation.OperationID)
		}
	}
}

// unready returns a server that cannot catch up, because its processor "stuck" keeps failing.
func unready(t *testing.T) running {
	o := options(t)
	before := start(t, o)
	before.Send(event(1, "otter", "post", "p"))
	before.Sync()
	require.NoError(t, before.Close())
	stuck := topology.Processor("stuck", topology.Input(ingest.Activities, func(*topology.Context, string, codecs.Event) error { return errors.New("not yet") }))
	s, err := server.Start(testenv.Context(t), o, quiet(t), server.Extension{Parts: []topology.Part{stuck}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return running{feedtest.Client{T: t, URL: s.URL, Key: s.Key}, s}
}
