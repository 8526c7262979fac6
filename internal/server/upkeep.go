package server

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/freshetfeed/freshet/processors/searchsink"
	"github.com/freshetfeed/freshet/stores/search"
	"github.com/freshetfeed/freshet/topology"
)

const (
	auditLayout, auditKeep = "2006-01-02T15", 30 * 24 * time.Hour
	// expungeEvery leaves some hours for retries within the week in which erased text must be gone.
	expungeEvery = 6*24*time.Hour + 12*time.Hour
)

// Audit is the outcome of comparing what each group has emitted with what the next has consumed.
type Audit struct {
	At time.Time `json:"at"`
	// Compared counts the pairs of an edge and a window, and Records what was emitted in them.
	Compared    int                `json:"compared"`
	Records     int64              `json:"records"`
	Differences []topology.Balance `json:"differences"`
}

// runAudit stores, under the present hour, every difference and the last hour's other balances.
func (s *Server) runAudit(ctx context.Context) (Audit, error) {
	st, audit := s.live.Load(), Audit{At: time.Now().UTC()}
	balances, err := st.runtime.Audit(ctx)
	if err != nil {
		return audit, err
	}
	var findings []search.Finding
	for _, b := range balances {
		if audit.Compared, audit.Records = audit.Compared+1, audit.Records+b.Emitted.Count; !b.Even() {
			audit.Differences = append(audit.Differences, b)
		}
		if !b.Even() || audit.At.Sub(b.Window) < time.Hour+2*topology.AuditWindow {
			findings = append(findings, search.Finding{Place: len(findings) + 1, Even: b.Even(), Balance: b})
		}
	}
	if last := s.audit.Swap(&audit); len(audit.Differences) > 0 && (last == nil || len(audit.Differences) > len(last.Differences)) {
		d := audit.Differences[len(audit.Differences)-1]
		s.log.Error("a group has not consumed what was emitted; freshet rebuild --all derives everything again",
			"stream", d.Stream, "group", d.Group, "window", d.Window, "emitted", d.Emitted.Count, "consumed", d.Consumed.Count)
	}
	if len(findings) == 0 {
		return audit, nil
	}
	return audit, search.Findings.Put(ctx, st.config.Index, audit.At.Format(auditLayout), audit.At.Add(auditKeep), findings)
}

func (s *Server) pastAudit(r *http.Request, params url.Values) (map[string][]search.Finding, error) {
	hour, err := time.Now().UTC(), error(nil)
	if params.Has("period") {
		if hour, err = time.Parse(auditLayout, params.Get("period")); err != nil {
			return nil, badRequest("period must be an hour such as 2030-01-31T09")
		}
	}
	findings, err := search.Findings.Get(r.Context(), s.live.Load().config.Index, hour.Format(auditLayout))
	return map[string][]search.Finding{"findings": findings}, err
}

func (s *Server) auditRegularly(ctx context.Context) {
	for topology.Sleep(ctx, topology.AuditWindow) {
		if !s.roster.Leads() {
			s.audit.Store(nil)
		} else if _, err := s.runAudit(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("could not audit the pipeline", "error", err)
		}
	}
}

// expungeRegularly has the index forget the words of deleted posts.
func (s *Server) expungeRegularly(ctx context.Context) {
	for pause := time.Minute; topology.Sleep(ctx, pause); pause = time.Hour {
		if err := s.expungeIfDue(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("could not expunge the index", "error", err)
		}
	}
}

// expungeIfDue keeps the time of the last expunge as that of a file in the data folder.
func (s *Server) expungeIfDue(ctx context.Context) error {
	file := filepath.Join(s.options.DataDir, "expunged")
	last, err := os.Stat(file)
	if err == nil && time.Since(last.ModTime()) < expungeEvery {
		return nil
	}
	// In a new data folder the embedded index is new too. A server's index may have outlasted many data folders.
	if err == nil || s.options.Elasticsearch != "" {
		if err := s.live.Load().config.Index.Expunge(ctx); err != nil {
			return err
		}
	}
	return os.WriteFile(file, []byte("1\n"), 0o600)
}

// pruneIndices deletes the indices that the live one has replaced, such as one of an earlier format. Nothing would erase
// their text. It waits until the live one is filled, and until instances of an earlier release have stopped using theirs.
func (s *Server) pruneIndices(ctx context.Context) {
	var pruned *stack
	for failed := ""; topology.Sleep(ctx, time.Second); {
		st := s.live.Load()
		if st == pruned || !st.warm.Load() {
			continue
		}
		err := st.config.Index.Prune(ctx, func(id string) error { return st.runtime.ForgetStore(ctx, searchsink.Name, id) })
		if err == nil {
			pruned = st
		} else if ctx.Err() == nil && err.Error() != failed {
			failed = err.Error()
			s.log.Warn("cannot delete a former search index yet; trying again", "error", err)
		}
	}
}
