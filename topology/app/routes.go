package app

import (
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/internal/console"
	"github.com/freshetfeed/freshet/topology/app/web"
)

// ConsolePath is where the console is.
const ConsolePath = console.Path

// addCommonRoutes adds the routes that a test driver has too.
func (st *stack) addCommonRoutes() {
	g, in := st.root, st.root.Instance
	g.HandleAlways(http.MethodPost, "/admin/sync", func(w http.ResponseWriter, r *http.Request) error {
		if err := in.Sync(r.Context(), Everything); err != nil {
			return err
		}
		return web.WriteStatus(w, "synced")
	})
	g.HandleAlways(http.MethodGet, "/admin/topology", describe(st.graph), "format")
	g.HandleStatic("/healthz", func(w http.ResponseWriter, _ *http.Request) error { return web.WriteStatus(w, "ok") })
	g.HandlePublic(http.MethodGet, "/readyz", func(w http.ResponseWriter, _ *http.Request) error {
		if in.draining.Load() {
			return web.Problem{Status: http.StatusServiceUnavailable, Detail: "the instance is stopping"}
		}
		return web.WriteStatus(w, "ready")
	})
}

// addOperatorRoutes adds what an operator's commands and the console call. It must come after a stack's other routes, since
// the metrics of requests are made for those that are there.
func (in *Instance) addOperatorRoutes(st *stack) error {
	const get, post = http.MethodGet, http.MethodPost
	g := st.root
	g.HandleAlways(get, "/admin/status", web.JSONHandler(func(r *http.Request, _ url.Values) (Status, error) { return in.Status(r.Context()) }))
	g.HandleAlways(post, "/admin/rebuild", web.JSONHandler(in.rebuild))
	g.HandleAlways(get, "/admin/dlq", web.JSONHandler(in.listLetters), letterParameters("limit")...)
	g.HandleAlways(post, "/admin/dlq/replay", web.JSONHandler(in.replayLetters), letterParameters("all")...)
	g.HandleAlways(post, "/admin/dlq/drop", web.JSONHandler(in.dropLetters), letterParameters("all")...)
	g.HandleAlways(get, "/admin/tables/{name}", web.JSONHandler(in.lookUp), "prefix")
	g.Handle(post, "/admin/audit", web.JSONHandler(func(r *http.Request, _ url.Values) (Audit, error) { return in.runAudit(r.Context()) }))
	g.HandleAlways(get, "/metrics", func(w http.ResponseWriter, r *http.Request) error { return in.scrape(w, r, st) })

	documents := []string{ownOpenAPI}
	var panels []console.Panel
	for _, f := range in.features {
		documents = append(documents, f.OpenAPI)
		if f.Panel.Files != nil {
			panels = append(panels, console.Panel(f.Panel))
		}
	}
	description, err := mergeOpenAPI(documents)
	if err != nil {
		return err
	}
	g.HandleStatic("/openapi.json", func(w http.ResponseWriter, _ *http.Request) error {
		web.SendJSON(w, slices.Clip(description))
		return nil
	})
	console.Add(g.Router, panels)
	g.Observe(in.Metrics.Requests(g.Routes()))
	return nil
}

func describe(graph *topology.Topology) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var text string
		switch r.URL.Query().Get("format") {
		case "json":
			return web.WriteJSON(w, http.StatusOK, graph.Nodes())
		case "mermaid":
			text = graph.Mermaid()
		case "text", "":
			text = graph.String()
		default:
			return web.BadRequest("format must be text, mermaid or json")
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, _ = io.WriteString(w, text)
		return nil
	}
}
