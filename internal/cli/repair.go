package cli

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
)

type replayCommand struct {
	operator `embed:""`
	From     moment   `placeholder:"TIME" help:"The start of the window in which Freshet took the events in: a time, in UTC unless it names a zone, or an age such as 2h."`
	To       moment   `placeholder:"TIME" help:"Its end (default: now)."`
	Day      string   `placeholder:"DATE" help:"A whole day in UTC, such as 2030-01-31."`
	Into     []string `default:"redis,search" help:"The sinks to repair."`
	Rate     int      `default:"10000" help:"Documents, or cached entries, to write in a second."`
}

func (c *replayCommand) Run(p *program) error {
	request := repair.Replay{From: c.From.Time, To: c.To.Time, Into: c.Into, Rate: c.Rate}
	switch day, err := time.Parse(time.DateOnly, c.Day); {
	case (c.Day == "") == c.From.IsZero() || c.Day != "" && !c.To.IsZero():
		return errors.New("give --day, or --from with or without --to")
	case c.Day != "" && err != nil:
		return errors.New("--day must be a date such as 2030-01-31")
	case c.Day != "":
		request.From, request.To = day, day.AddDate(0, 0, 1)
	case c.To.IsZero():
		request.To = time.Now().Add(time.Minute) // The server's clock may be ahead.
	}
	done, err := follow[repair.Replayed](p, c.remote, "/admin/replay", request)
	if err != nil {
		return err
	}
	return report(p, c.operator, done, func(t table) {
		t.row(fmt.Sprintf("wrote %d documents and %d cached entries again", done.Documents, done.Entries))
	})
}

type rebuildCommand struct {
	operator  `embed:""`
	consent   `embed:""`
	All       bool   `help:"Derive everything again, beside the live state, and then switch."`
	Processor string `arg:"" optional:"" help:"A processor that feeds no other, to reset and run again."`
}

func (c *rebuildCommand) Run(p *program) error {
	if c.All == (c.Processor != "") {
		return errors.New("give --all, or the name of one processor")
	}
	question := "This derives everything again from the log, needs room for a second copy meanwhile, and then deletes the present one."
	if !c.All {
		question = fmt.Sprintf("This empties the tables of %s, and reads that need them are 503 until it has run again.", c.Processor)
	}
	to, err := c.client()
	if err == nil {
		err = c.ask(p, "%s", question)
	}
	if err != nil {
		return err
	}
	began := time.Now()
	rebuild, err := fetch[server.Rebuild](p, c.remote, http.MethodPost, "/admin/rebuild", server.Rebuild{Processor: c.Processor})
	if err != nil {
		return err
	}
	to.reached = true
	left, err := c.await(p, to, rebuild)
	if err != nil {
		return err
	}
	if left != nil && left.State == control.Kept {
		return fmt.Errorf("generation %d is live, but %s (the server keeps trying)", rebuild.Generation, left.Detail)
	}
	return report(p, c.operator, rebuilt{rebuild, left}, func(t table) {
		t.row(fmt.Sprintf("rebuilt in %s; generation %d is live", time.Since(began).Round(100*time.Millisecond), rebuild.Generation))
		if left != nil {
			t.row("warning: " + left.Detail)
		}
	})
}

type rebuilt struct {
	server.Rebuild
	OldGenerations *control.Cleanup `json:"oldGenerations,omitempty"`
}

// await returns what --all has left of the old generation, if anything. It rides out a restart of the server, which goes
// on with the rebuild by itself.
func (c *rebuildCommand) await(p *program, to *client, rebuild server.Rebuild) (left *control.Cleanup, _ error) {
	progress := p.progress()
	defer progress.clear()
	for polls := time.Duration(1); ; polls++ {
		var status server.Status
		text, err := to.call(p, http.MethodGet, "/admin/status", nil)
		if err == nil {
			err = json.Unmarshal(text, &status)
		}
		if err != nil {
			return nil, fmt.Errorf("the server goes on with the rebuild, but: %w", err)
		}
		lag := buildingLag(status)
		for _, g := range status.Instances[0].Groups {
			if g.Group == rebuild.Processor {
				lag = g.Lag
			}
		}
		behind := func(in server.InstanceStatus) bool { return in.Generation < rebuild.Generation }
		switched := status.Generation >= rebuild.Generation && !slices.ContainsFunc(status.Instances, behind)
		switch old := status.OldGenerations; {
		case !switched || !c.All && lag >= 10_000: // Under traffic a lag is never 0. The sync waits for the rest.
			progress.show(fmt.Sprintf("rebuilding: %d records wait", lag))
		case !c.All:
			return nil, to.sync(p)
		case old != nil && old.State == control.Deleting:
			progress.show("deleting the old generation")
		default:
			return old, to.sync(p)
		}
		topology.Sleep(p, min(polls*100*time.Millisecond, time.Second))
	}
}

// warningsOf returns what an operator should mend, each thing once however many instances see it.
func warningsOf(status server.Status) (warnings []string) {
	if old := status.OldGenerations; old != nil && old.Detail != "" {
		warnings = append(warnings, old.Detail)
	}
	for _, in := range status.Instances {
		warnings = append(warnings, in.Warnings...)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}

type verifyCommand struct {
	operator `embed:""`
	Sample   int  `default:"1000" help:"How many readers to check."`
	All      bool `help:"Check every reader and every entry."`
	Repair   bool `help:"Mend what differs in Redis, the index and the hot lists."`
}

type verification struct {
	repair.Verdict
	Repaired bool         `json:"repaired"`
	Audit    server.Audit `json:"audit"`
}

func (c *verifyCommand) Run(p *program) (err error) {
	if c.Sample < 1 {
		return errors.New("--sample must be at least 1")
	} else if c.All {
		c.Sample = 0
	}
	var v verification
	if v.Verdict, err = follow[repair.Verdict](p, c.remote, "/admin/verify", server.Verify{Sample: c.Sample, Repair: c.Repair}); err != nil {
		return err
	}
	if v.Audit, err = fetch[server.Audit](p, c.remote, http.MethodPost, "/admin/audit", nil); err != nil {
		return err
	}
	v.Repaired = c.Repair && v.Different > 0
	err = report(p, c.operator, v, func(t table) {
		for _, difference := range v.Differences {
			t.row(difference)
		}
		for _, b := range v.Audit.Differences {
			t.row(fmt.Sprintf("%s has consumed %d records of %s from %s, and they are not the %d that were emitted", b.Group, b.Consumed.Count, b.Stream, b.Window.Format(time.RFC3339), b.Emitted.Count))
		}
		t.row(fmt.Sprintf("checked %d readers (%d cached), %d entries of the index, %d hot posts and %d records between groups", v.Readers, v.Cached, v.Entries, v.HotPosts, v.Audit.Records))
		if v.Repaired {
			t.row(fmt.Sprintf("mended %d differences", v.Different))
		}
	})
	switch {
	case err != nil:
		return err
	case len(v.Audit.Differences) > 0:
		return errors.New("the audit has found a difference: freshet rebuild --all derives everything again")
	case v.Different > 0 && !c.Repair:
		return fmt.Errorf("found %d differences: --repair mends them", v.Different)
	}
	return nil
}
