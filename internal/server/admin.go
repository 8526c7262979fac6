package server

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"

	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/web"
	"github.com/freshetfeed/freshet/views/api"
)

// addAdminRoutes adds what the feed's own commands call.
func (c *core) addAdminRoutes(a *api.API) error {
	const get, post = http.MethodGet, http.MethodPost
	tools, err := repair.New(a.Host, a.Feeds, a.Stores)
	if err != nil {
		return err
	}
	a.HandleAlways(get, "/admin/settings", web.JSONHandler(func(*http.Request, url.Values) (app.Settings, error) { return c.in.Settings(), nil }))
	a.HandleAlways(http.MethodPatch, "/admin/settings", web.JSONHandler(c.changeSettings))
	a.Handle(get, "/admin/audit", web.JSONHandler(c.pastAudit), "period")
	a.Handle(get, "/admin/trace", web.JSONHandler(func(r *http.Request, params url.Values) (Trace, error) {
		return c.trace(r.Context(), tools, params.Get("activityId"))
	}), "activityId")
	a.Handle(get, "/admin/explain", web.JSONHandler(func(r *http.Request, params url.Values) (repair.Explanation, error) {
		return tools.Explain(r.Context(), params.Get("userId"), params.Get("objectId"))
	}), "userId", "objectId")
	a.Handle(post, "/admin/replay", func(w http.ResponseWriter, r *http.Request) error { return c.replaySinks(w, r, tools) })
	a.Handle(post, "/admin/verify", func(w http.ResponseWriter, r *http.Request) error { return c.verify(w, r, tools) })
	return nil
}

func (c *core) replaySinks(w http.ResponseWriter, r *http.Request, tools *repair.Tools) error {
	request, err := web.ReadJSON[repair.Replay](r)
	if err = cmp.Or(err, request.Check()); err != nil {
		return err
	}
	return web.WriteSteps(w, func(progress func(string)) (repair.Replayed, error) {
		done, err := tools.Replay(r.Context(), request, func(done repair.Replayed) {
			progress(fmt.Sprintf("%d documents, %d cached entries", done.Documents, done.Entries))
		})
		return done, cmp.Or(err, c.in.Refresh(r.Context()))
	})
}

// Verify asks for a sample of readers to be checked, or with 0 for all.
type Verify struct {
	Sample int  `json:"sample,omitempty"`
	Repair bool `json:"repair,omitempty"`
}

func (c *core) verify(w http.ResponseWriter, r *http.Request, tools *repair.Tools) error {
	request, err := web.ReadJSON[Verify](r)
	if err != nil {
		return err
	} else if request.Sample < 0 {
		return web.BadRequest("sample must not be negative")
	}
	return web.WriteSteps(w, func(progress func(string)) (repair.Verdict, error) {
		verdict, err := tools.Verify(r.Context(), request.Sample, request.Repair, progress)
		return verdict, cmp.Or(err, c.in.Refresh(r.Context()))
	})
}
