// Package api is the thin HTTP layer over package views and the inbox.
package api

import (
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views"
	"github.com/freshetfeed/freshet/views/recommend"
)

// API is the HTTP handler.
type API struct {
	// Host is the running topology, for views and for publishing.
	Host topology.Host
	// Feeds answers reads and has the visibility check.
	Feeds *views.Feeds

	reco     *recommend.Engine
	router   *mux.Router
	plain    map[string]http.Handler // the GETs without variables, which need not wait for the router's patterns
	routes   []Route
	gate     *Gate
	observer func(Finished)
	log      *slog.Logger
	instance Instance
	clock    receiptClock
	// extending is set while an extension adds its routes.
	extending bool
}

// Handler answers a request or returns an error, which is then sent as a problem document: a [Problem] as it is, and
// any other as 503.
type Handler func(w http.ResponseWriter, r *http.Request) error

// Route is a registered route. A GET also answers HEAD.
type Route struct {
	Method string
	// Path is a gorilla/mux pattern.
	Path   string
	Access Access
	// Parameters are the query parameters that it has declared.
	Parameters []string
}

// New returns the standard routes behind a gate.
func New(host topology.Host, graph *topology.Topology, feeds *views.Feeds, gate *Gate, instance Instance, log *slog.Logger) *API {
	a := &API{Host: host, Feeds: feeds, router: mux.NewRouter(), plain: map[string]http.Handler{}, gate: gate, instance: instance, log: log}
	a.router.UseEncodedPath().SkipClean(true) // An id in a path may be a URL.
	a.router.NotFoundHandler = a.serve(Route{}, endpoint{access: known, handler: refuse(http.StatusNotFound, "there is no such route")})
	a.router.MethodNotAllowedHandler = a.serve(Route{}, endpoint{access: known, handler: refuse(http.StatusMethodNotAllowed, "the route does not take this method")})

	a.HandleRead("/feed/timeline", a.timeline, PageParameters("since")...)
	a.HandleRead("/feed/profile", a.profile, PageParameters("actorId")...)
	a.addPostRoutes()
	a.Handle(http.MethodGet, "/admin/export", a.export, "actorId")
	a.route(http.MethodPost, "/events", Ingest, a.postEvents, "wait", "lane")
	a.HandleAlways(http.MethodPost, "/admin/sync", a.sync)
	a.HandleAlways(http.MethodGet, "/admin/topology", describe(graph), "format")
	a.route(http.MethodGet, "/healthz", Public, status("ok"))
	a.HandlePublic(http.MethodGet, "/readyz", func(w http.ResponseWriter, r *http.Request) error {
		if instance.Draining() {
			return Problem{Status: http.StatusServiceUnavailable, Detail: "the instance is stopping"}
		}
		return status("ready")(w, r)
	})
	return a
}

// Handle adds a route that needs the service key, and answers 503 while state is being restored. The path is a
// gorilla/mux pattern; [PathValue] reads its variables.
//
// params are the names of its query parameters. A request with any other is refused with 400, and so is one that gives a
// parameter twice unless that is [Repeated]. An extension's route that declares none takes any but a misspelt userId.
func (a *API) Handle(method, path string, handler Handler, params ...string) {
	a.route(method, path, Service, a.whenReady(handler), params...)
}

// HandleRead is [API.Handle] for a GET that the read key and end users' tokens may call too. The handler must show only
// what the request's [Reader] may see. The route takes userId whether or not params has it.
func (a *API) HandleRead(path string, handler Handler, params ...string) {
	a.route(http.MethodGet, path, Read, a.whenReady(handler), params...)
}

// HandlePublic is [API.Handle] for a route that anyone may call.
func (a *API) HandlePublic(method, path string, handler Handler, params ...string) {
	a.route(method, path, Public, a.whenReady(handler), params...)
}

// Extend has an extension add its routes. The server calls it before the API serves.
func (a *API) Extend(addRoutes func(*API) error) error {
	a.extending = true
	defer func() { a.extending = false }()
	return addRoutes(a)
}

// Routes lists the routes in the order in which they were added.
func (a *API) Routes() []Route { return slices.Clone(a.routes) }

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler := a.plain[r.URL.EscapedPath()]; handler != nil && r.Method == http.MethodGet {
		handler.ServeHTTP(w, r)
	} else {
		a.router.ServeHTTP(w, r)
	}
}

// route is the one way to add a route, so that none can lack an access or a rule for its query.
func (a *API) route(method, path string, access Access, answer Handler, params ...string) {
	undeclared := a.extending && len(params) == 0
	route := Route{method, path, access, slices.Clone(params)}
	if access == Read && !undeclared && !slices.Contains(params, readerParameter) && !slices.Contains(params, Repeated(readerParameter)) {
		route.Parameters = append(route.Parameters, readerParameter)
	}
	e := endpoint{access, onlyDeclared(route.Parameters), answer}
	if undeclared {
		e.query = readerSpeltRight
	}
	if a.instance.AdminOnly && (access == Read || access == Ingest) {
		e.handler = refuse(http.StatusMisdirectedRequest, "this instance does not have the role api")
	}
	methods := []string{method}
	if method == http.MethodGet {
		methods = append(methods, http.MethodHead)
	}
	a.routes = append(a.routes, route)
	handler := a.serve(route, e)
	if a.router.Handle(path, handler).Methods(methods...); method == http.MethodGet && !strings.Contains(path, "{") && a.plain[path] == nil {
		a.plain[path] = handler
	}
}

func (a *API) serve(route Route, e endpoint) http.Handler {
	handler := a.gate.guard(e)
	var answer http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if err := handler(w, r); err != nil {
			a.sendProblem(w, r, err)
		}
	})
	if a.gate.cors != nil {
		answer = a.gate.cors.Handler(answer) // It answers a preflight itself, since that carries no key.
	}
	return a.observed(route, answer)
}

func (a *API) whenReady(handler Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !a.instance.Ready() {
			return Problem{Status: http.StatusServiceUnavailable, Detail: "state is being restored"}
		}
		return handler(w, r)
	}
}

func refuse(status int, detail string) Handler {
	return func(http.ResponseWriter, *http.Request) error { return Problem{Status: status, Detail: detail} }
}

func status(word string) Handler {
	return func(w http.ResponseWriter, _ *http.Request) error {
		return WriteJSON(w, http.StatusOK, map[string]string{"status": word})
	}
}

func (a *API) sync(w http.ResponseWriter, r *http.Request) error {
	if err := a.instance.Sync(r.Context(), false); err != nil {
		return err
	}
	return status("synced")(w, r)
}

func describe(graph *topology.Topology) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var text string
		switch r.URL.Query().Get("format") {
		case "json":
			return WriteJSON(w, http.StatusOK, graph.Nodes())
		case "mermaid":
			text = graph.Mermaid()
		case "text", "":
			text = graph.String()
		default:
			return badRequest("format must be text, mermaid or json")
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, text)
		return nil
	}
}
