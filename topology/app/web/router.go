// Package web is the HTTP layer of a job: routes, who may call them, their query parameters, and errors as problem documents.
package web

import (
	"log/slog"
	"net/http"
	"net/url"
	"slices"

	"github.com/gorilla/mux"
)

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

// Config is what all routes of a server share.
type Config struct {
	Guard Guard
	// StatusOf, if set, gives a program's own errors their HTTP status. It returns 0 for any other error.
	StatusOf func(err error) int
	// AdminOnly refuses every route whose access is neither [Public] nor [Service].
	AdminOnly bool
	Log       *slog.Logger
}

// Router adds routes to a server and answers its requests. A copy adds to the same server, so each feature gets one with
// its own fields.
type Router struct {
	// Ready, if set, says why the routes that read state cannot answer yet.
	Ready func() error
	// Undeclared, if set, judges the query of a route that has declared no parameters. Otherwise such a route takes none.
	Undeclared func(url.Values) error

	table *table
}

// table holds the routes of one server.
type table struct {
	Config
	mux      *mux.Router
	routes   []Route
	observer func(Finished)
}

// NewRouter returns the router of a server without routes.
func NewRouter(config Config) *Router {
	t := &table{Config: config, mux: mux.NewRouter()}
	t.mux.UseEncodedPath().SkipClean(true) // An id in a path may be a URL.
	t.mux.NotFoundHandler = t.serve(Route{}, Known, nil, refuse(http.StatusNotFound, "there is no such route"))
	t.mux.MethodNotAllowedHandler = t.serve(Route{}, Known, nil, refuse(http.StatusMethodNotAllowed, "the route does not take this method"))
	return &Router{table: t}
}

// Handle adds a route that needs the service key, and answers 503 while state is being restored. The path is a
// gorilla/mux pattern; [PathValue] reads its variables.
//
// params are the names of its query parameters. A request with any other is refused with 400, and so is one that gives a
// parameter twice unless that is [Repeated].
func (r *Router) Handle(method, path string, handler Handler, params ...string) {
	r.Add(Route{method, path, Service, params}, r.WhenReady(handler))
}

// HandlePublic is [Router.Handle] for a route that anyone may call.
func (r *Router) HandlePublic(method, path string, handler Handler, params ...string) {
	r.Add(Route{method, path, Public, params}, r.WhenReady(handler))
}

// HandleAlways is [Router.Handle] for a route that answers while state is being restored.
func (r *Router) HandleAlways(method, path string, handler Handler, params ...string) {
	r.Add(Route{method, path, Service, params}, handler)
}

// HandleStatic adds a GET that anyone may call, and that answers while state is being restored. It is for fixed answers.
func (r *Router) HandleStatic(path string, handler Handler) {
	r.Add(Route{Method: http.MethodGet, Path: path, Access: Public}, handler)
}

// WhenReady returns a handler that answers 503 while state is being restored.
func (r *Router) WhenReady(handler Handler) Handler {
	ready := r.Ready
	if ready == nil {
		return handler
	}
	return func(w http.ResponseWriter, request *http.Request) error {
		if err := ready(); err != nil {
			return Problem{Status: http.StatusServiceUnavailable, Detail: err.Error()}
		}
		return handler(w, request)
	}
}

// Add adds a route. Every other way to add one calls it, so that none can lack an access or a rule for its query.
func (r *Router) Add(route Route, handler Handler) {
	t := r.table
	route.Parameters = slices.Clone(route.Parameters)
	query := onlyDeclared(route.Parameters)
	if len(route.Parameters) == 0 && r.Undeclared != nil {
		query = r.Undeclared
	}
	if t.AdminOnly && route.Access != Public && route.Access != Service {
		handler = refuse(http.StatusMisdirectedRequest, "this instance does not have the role api")
	}
	t.routes = append(t.routes, route)
	answer := t.serve(route, route.Access, query, handler)
	if route.Method != http.MethodGet {
		t.mux.Handle(route.Path, answer).Methods(route.Method)
		return
	}
	t.mux.Handle(route.Path, answer).Methods(http.MethodGet, http.MethodHead)
}

// Routes lists the server's routes in the order in which they were added.
func (r *Router) Routes() []Route { return slices.Clone(r.table.routes) }

func (r *Router) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.table.mux.ServeHTTP(w, request)
}

// serve puts a handler behind the guard and the rule for its query.
func (t *table) serve(route Route, access Access, query queryRule, handler Handler) http.Handler {
	answer := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		admitted, err := t.Guard.Admit(w, r, access)
		if err == nil {
			err = query.check(r) // It judges what the caller sent, and not what the guard has added.
		}
		if err == nil {
			err = handler(w, admitted)
		}
		if err != nil {
			t.sendProblem(w, r, err)
		}
	})
	return t.observed(route, t.Guard.Wrap(answer))
}

func refuse(status int, detail string) Handler {
	return func(http.ResponseWriter, *http.Request) error { return Problem{Status: status, Detail: detail} }
}
