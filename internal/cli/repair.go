package cli

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/command"
)

type replayCommand struct {
	command.Operator `embed:""`
	From             command.Moment `placeholder:"TIME" help:"The start of the window in which Freshet took the events in: a time, in UTC unless it names a zone, or an age such as 2h."`
	To               command.Moment `placeholder:"TIME" help:"Its end (default: now)."`
	Day              string         `placeholder:"DATE" help:"A whole day in UTC, such as 2030-01-31."`
	Into             []string       `default:"redis,search" help:"The sinks to repair."`
	Rate             int            `default:"10000" help:"Documents, or cached entries, to write in a second."`
}

func (c *replayCommand) Run(p *command.Program) error {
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
	done, err := command.Follow[repair.Replayed](p, c.Remote, "/admin/replay", request)
	if err != nil {
		return err
	}
	return command.Report(p, c.Operator, done, func(t command.Table) {
		t.Row(fmt.Sprintf("wrote %d documents and %d cached entries again", done.Documents, done.Entries))
	})
}

type verifyCommand struct {
	command.Operator `embed:""`
	Sample           int  `default:"1000" help:"How many readers to check."`
	All              bool `help:"Check every reader and every entry."`
	Repair           bool `help:"Mend what differs in Redis, the index and the hot lists."`
}

type verification struct {
	repair.Verdict
	Repaired bool      `json:"repaired"`
	Audit    app.Audit `json:"audit"`
}

func (c *verifyCommand) Run(p *command.Program) (err error) {
	if c.Sample < 1 {
		return errors.New("--sample must be at least 1")
	} else if c.All {
		c.Sample = 0
	}
	var v verification
	if v.Verdict, err = command.Follow[repair.Verdict](p, c.Remote, "/admin/verify", server.Verify{Sample: c.Sample, Repair: c.Repair}); err != nil {
		return err
	}
	if v.Audit, err = command.Fetch[app.Audit](p, c.Remote, http.MethodPost, "/admin/audit"); err != nil {
		return err
	}
	v.Repaired = c.Repair && v.Different > 0
	err = command.Report(p, c.Operator, v, func(t command.Table) {
		for _, difference := range v.Differences {
			t.Row(difference)
		}
		for _, b := range v.Audit.Differences {
			t.Row(fmt.Sprintf("%s has consumed %d records of %s from %s, and they are not the %d that were emitted", b.Group, b.Consumed.Count, b.Stream, b.Window.Format(time.RFC3339), b.Emitted.Count))
		}
		t.Row(fmt.Sprintf("checked %d readers (%d cached), %d entries of the index, %d hot posts and %d records between groups", v.Readers, v.Cached, v.Entries, v.HotPosts, v.Audit.Records))
		if v.Repaired {
			t.Row(fmt.Sprintf("mended %d differences", v.Different))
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
