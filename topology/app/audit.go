package app

import (
	"cmp"
	"context"
	"time"

	"github.com/freshetfeed/freshet/topology"
)

// Audit is the outcome of comparing what each group has emitted with what the next has consumed.
type Audit struct {
	At time.Time `json:"at"`
	// Compared counts the pairs of an edge and a window, and Records what was emitted in them.
	Compared    int                `json:"compared"`
	Records     int64              `json:"records"`
	Differences []topology.Balance `json:"differences"`
}

func (in *Instance) runAudit(ctx context.Context) (Audit, error) {
	audit := Audit{At: time.Now().UTC()}
	balances, err := in.live.Load().runtime.Audit(ctx)
	if err != nil {
		return audit, err
	}
	for _, b := range balances {
		audit.Compared++
		audit.Records += b.Emitted.Count
		if !b.Even() {
			audit.Differences = append(audit.Differences, b)
		}
	}
	last := cmp.Or(in.LastAudit.Swap(&audit), new(Audit))
	if len(audit.Differences) > len(last.Differences) {
		d := audit.Differences[len(audit.Differences)-1]
		in.Log.Error("a group has not consumed what was emitted; "+in.rebuildAdvice(),
			"stream", d.Stream, "group", d.Group, "window", d.Window, "emitted", d.Emitted.Count, "consumed", d.Consumed.Count)
	}
	if in.Hooks.Audited != nil {
		err = in.Hooks.Audited(ctx, audit.At, balances)
	}
	return audit, err
}

func (in *Instance) auditRegularly(ctx context.Context) {
	for topology.Sleep(ctx, topology.AuditWindow) {
		if !in.Roster.Leads() {
			in.LastAudit.Store(nil)
		} else if _, err := in.runAudit(ctx); err != nil && ctx.Err() == nil {
			in.Log.Warn("could not audit the pipeline", "error", err)
		}
	}
}
