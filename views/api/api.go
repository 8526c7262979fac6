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
}

// New returns the standard routes behind a gate.
func New(host topology.Host, graph *topology.Topology, feeds *views.Feeds, gate *Gate, instance Instance, log *slog.Logger) *API {
	a := &API{Host: host, Feeds: feeds, router: mux.NewRouter(), plain: map[string]http.Handler{}, gate: gate, instance: instance, log: log}
	a.router.UseEncodedPath().SkipClean(true) // An id in a path may be a URL.
	a.router.NotFoundHandler = a.serve(Route{}, endpoint{known, refuse(http.StatusNotFound, "there is no such route")})
	a.router.MethodNotAllowedHandler = a.serve(Route{}, endpoint{known, refuse(http.StatusMethodNotAllowed, "the route does not take this method")})

	a.HandleRead("/feed/timeline", a.timeline)
	a.HandleRead("/feed/profile", a.profile)
	a.addPostRoutes()
	a.Handle(http.MethodGet, "/admin/export", a.export)
	a.route(http.MethodPost, "/events", endpoint{Ingest, a.postEvents})
	a.route(http.MethodPost, "/admin/sync", a.keyed(a.sync))
	a.route(http.MethodGet, "/admin/topology", a.keyed(describe(graph)))
	a.route(http.MethodGet, "/healthz", a.public(status("ok")))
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
func (a *API) Handle(method, path string, handler Handler) {
	a.route(method, path, a.keyed(a.whenReady(handler)))
}

// HandleRead is [API.Handle] for a GET that the read key and end users' tokens may call too. The handler must show only
// what the request's [Reader] may see.
func (a *API) HandleRead(path string, handler Handler) {
	a.route(http.MethodGet, path, endpoint{Read, a.whenReady(handler)})
}

// HandlePublic is [API.Handle] for a route that anyone may call.
func (a *API) HandlePublic(method, path string, handler Handler) {
	a.route(method, path, a.public(a.whenReady(handler)))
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

func (a *API) route(method, path string, e endpoint) {
	if a.instance.AdminOnly && (e.access == Read || e.access == Ingest) {
		e.handler = refuse(http.StatusMisdirectedRequest, "this instance does not have the role api")
	}
	route, methods := Route{method, path, e.access}, []string{method}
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
		if r.URL.Query().Get("format") == "json" {
			return WriteJSON(w, http.StatusOK, graph.Nodes())
		}
		text := graph.String()
		if r.URL.Query().Get("format") == "mermaid" {
			text = graph.Mermaid()
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, text)
		return nil
	}
}
