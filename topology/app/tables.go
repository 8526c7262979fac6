package app

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/web"
)

type rowsRequest struct{ Table, Prefix string }

// maxRows bounds a look-up, and maxValue each of its values.
const maxRows, maxValue = 50, 2000

// Rows are the first keys of a table that have a prefix.
type Rows struct {
	Rows []topology.Row `json:"rows"`
}

func peekRows(_ context.Context, g *Generation, request rowsRequest) ([]topology.Row, error) {
	rows, err := g.Runtime().Rows(request.Table, request.Prefix, maxRows)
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

func (in *Instance) lookUp(r *http.Request, params url.Values) (Rows, error) {
	request := rowsRequest{web.PathValue(r, "name"), params.Get("prefix")}
	if _, err := in.live.Load().runtime.Rows(request.Table, request.Prefix, 1); err != nil {
		return Rows{}, web.Problem{Status: http.StatusNotFound, Detail: err.Error()}
	}
	answers, err := in.questions.rows.Ask(r.Context(), request)
	return Rows{firstRows(slices.Concat(slices.Collect(maps.Values(answers))...))}, err
}
