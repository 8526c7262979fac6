package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/views/api"
)

// addAdminRoutes adds what an operator's commands call.
func (s *Server) addAdminRoutes(st *stack) {
	const get, post = http.MethodGet, http.MethodPost
	st.HandleAlways(get, "/admin/status", api.JSONHandler(func(r *http.Request, _ url.Values) (Status, error) { return s.Status(r.Context()) }))
	st.HandleAlways(get, "/admin/settings", api.JSONHandler(func(*http.Request, url.Values) (Settings, error) { return s.settings(), nil }))
	st.HandleAlways(http.MethodPatch, "/admin/settings", api.JSONHandler(s.changeSettings))
	st.HandleAlways(post, "/admin/rebuild", api.JSONHandler(s.rebuild))
	st.HandleAlways(get, "/admin/dlq", api.JSONHandler(s.listLetters), letterParameters("limit")...)
	st.HandleAlways(post, "/admin/dlq/replay", api.JSONHandler(s.replayLetters), letterParameters("all")...)
	st.HandleAlways(post, "/admin/dlq/drop", api.JSONHandler(s.dropLetters), letterParameters("all")...)
	st.HandleAlways(get, "/admin/tables/{name}", api.JSONHandler(s.lookUp), "prefix")
	st.Handle(get, "/admin/audit", api.JSONHandler(s.pastAudit), "period")
	st.Handle(post, "/admin/audit", api.JSONHandler(func(r *http.Request, _ url.Values) (Audit, error) { return s.runAudit(r.Context()) }))
	st.Handle(get, "/admin/trace", api.JSONHandler(func(r *http.Request, params url.Values) (Trace, error) {
		return s.trace(r.Context(), params.Get("activityId"))
	}), "activityId")
	st.Handle(get, "/admin/explain", api.JSONHandler(func(r *http.Request, params url.Values) (repair.Explanation, error) {
		return st.tools.Explain(r.Context(), params.Get("userId"), params.Get("objectId"))
	}), "userId", "objectId")
	st.Handle(post, "/admin/replay", s.replaySinks)
	st.Handle(post, "/admin/verify", s.verify)
}

func badRequest(format string, args ...any) error {
	return api.Problem{Status: http.StatusBadRequest, Detail: fmt.Sprintf(format, args...)}
}

// Rebuild asks for everything to be derived again, or for one processor to be reset and run again.
type Rebuild struct {
	Processor string `json:"processor,omitempty"`
	// Generation, in the answer, is the one that will have the result.
	Generation int `json:"generation,omitempty"`
}

// rebuild returns once the work has begun. Asking for all again while a rebuild runs joins that one.
func (s *Server) rebuild(r *http.Request, _ url.Values) (Rebuild, error) {
	ctx := r.Context()
	request, err := api.ReadJSON[Rebuild](r)
	if err == nil {
		err = s.board.Refresh(ctx)
	}
	if err != nil {
		return request, err
	}
	plan := s.board.Plan()
	if request.Processor == "" {
		if request.Generation = cmp.Or(plan.Building, plan.Next()); plan.Building == 0 {
			err = s.board.Build(ctx, request.Generation)
		}
		return request, err
	}
	if err := s.live.Load().runtime.CanRerun(ctx, request.Processor); err != nil {
		return request, api.Problem{Status: http.StatusConflict, Detail: err.Error() + "; freshet rebuild --all derives everything again"}
	}
	if err := s.board.Rerun(ctx, plan.Live, request.Processor); err != nil {
		return request, err
	}
	return Rebuild{request.Processor, plan.Live}, s.refreshAll(ctx)
}

func (s *Server) replaySinks(w http.ResponseWriter, r *http.Request) error {
	request, err := api.ReadJSON[repair.Replay](r)
	if err = cmp.Or(err, request.Check()); err != nil {
		return err
	}
	return api.WriteSteps(w, func(progress func(string)) (repair.Replayed, error) {
		done, err := s.live.Load().tools.Replay(r.Context(), request, func(done repair.Replayed) {
			progress(fmt.Sprintf("%d documents, %d cached entries", done.Documents, done.Entries))
		})
		return done, cmp.Or(err, s.refreshAll(r.Context()))
	})
}

// Verify asks for a sample of readers to be checked, or with 0 for all.
type Verify struct {
	Sample int  `json:"sample,omitempty"`
	Repair bool `json:"repair,omitempty"`
}

func (s *Server) verify(w http.ResponseWriter, r *http.Request) error {
	request, err := api.ReadJSON[Verify](r)
	if err != nil {
		return err
	} else if request.Sample < 0 {
		return badRequest("sample must not be negative")
	}
	return api.WriteSteps(w, func(progress func(string)) (repair.Verdict, error) {
		verdict, err := s.live.Load().tools.Verify(r.Context(), request.Sample, request.Repair, progress)
		return verdict, cmp.Or(err, s.refreshAll(r.Context()))
	})
}

type rowsRequest struct{ Table, Prefix string }

// maxRows bounds a look-up, and maxValue each of its values.
const maxRows, maxValue = 50, 2000

// Rows are the first keys of a table that have a prefix.
type Rows struct {
	Rows []topology.Row `json:"rows"`
}

func peekRows(_ context.Context, st *stack, request rowsRequest) ([]topology.Row, error) {
	rows, err := st.runtime.Rows(request.Table, request.Prefix, maxRows)
	rows = firstRows(rows)
	for i := range rows {
		rows[i].Value = fmt.Sprintf("%.*s", maxValue, rows[i].Value)
	}
	return rows, err
}

func firstRows(rows []topology.Row) []topology.Row {
	slices.SortFunc(rows, func(a, b topology.Row) int { return strings.Compare(a.Key, b.Key) })
	return rows[:min(len(rows), maxRows)]
}

func (s *Server) lookUp(r *http.Request, params url.Values) (Rows, error) {
	request := rowsRequest{api.PathValue(r, "name"), params.Get("prefix")}
	if _, err := s.live.Load().runtime.Rows(request.Table, request.Prefix, 1); err != nil {
		return Rows{}, api.Problem{Status: http.StatusNotFound, Detail: err.Error()}
	}
	answers, err := s.rows.Ask(r.Context(), request)
	return Rows{firstRows(slices.Concat(slices.Collect(maps.Values(answers))...))}, err
}
