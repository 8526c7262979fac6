package server

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/web"
)

const auditLayout, auditKeep = "2006-01-02T15", 30 * 24 * time.Hour

// storeAudit stores, under the present hour, every difference and the last hour's other balances.
func (c *core) storeAudit(ctx context.Context, at time.Time, balances []topology.Balance) error {
	var findings []search.Finding
	for _, b := range balances {
		if !b.Even() || at.Sub(b.Window) < time.Hour+2*topology.AuditWindow {
			findings = append(findings, search.Finding{Place: len(findings) + 1, Even: b.Even(), Balance: b})
		}
	}
	if len(findings) == 0 {
		return nil
	}
	return search.Findings.Put(ctx, c.live().Stores.Index, at.Format(auditLayout), at.Add(auditKeep), findings)
}

func (c *core) pastAudit(r *http.Request, params url.Values) (map[string][]search.Finding, error) {
	hour, err := time.Now().UTC(), error(nil)
	if params.Has("period") {
		if hour, err = time.Parse(auditLayout, params.Get("period")); err != nil {
			return nil, web.BadRequest("period must be an hour such as 2030-01-31T09")
		}
	}
	findings, err := search.Findings.Get(r.Context(), c.live().Stores.Index, hour.Format(auditLayout))
	return map[string][]search.Finding{"findings": findings}, err
}
