package app

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/command"
	"github.com/freshetfeed/freshet/topology/app/control"
)

type rebuildCommand struct {
	command.Operator `embed:""`
	command.Consent  `embed:""`
	All              bool   `env:"-" help:"Derive everything again, beside the live state, and then switch."`
	Processor        string `arg:"" optional:"" help:"A processor that feeds no other, to reset and run again."`
}

func (c *rebuildCommand) Run(p *command.Program) error {
	if c.All == (c.Processor != "") {
		return errors.New("give --all, or the name of one processor")
	}
	question := "This derives everything again from the log, needs room for a second copy meanwhile, and then deletes the present one."
	if !c.All {
		question = fmt.Sprintf("This empties the tables of %s, and reads that need them are 503 until it has run again.", c.Processor)
	}
	to, err := c.Client()
	if err == nil {
		err = c.Ask(p, "%s", question)
	}
	if err != nil {
		return err
	}
	began := time.Now()
	rebuild, err := command.Submit[Rebuild](p, c.Remote, http.MethodPost, "/admin/rebuild", Rebuild{Processor: c.Processor})
	if err != nil {
		return err
	}
	to.Reached = true
	left, err := c.await(p, to, rebuild)
	if err != nil {
		return err
	}
	if left != nil && left.State == control.Kept {
		return fmt.Errorf("generation %d is live, but %s (the server keeps trying)", rebuild.Generation, left.Detail)
	}
	return command.Report(p, c.Operator, rebuilt{rebuild, left}, func(t command.Table) {
		t.Row(fmt.Sprintf("rebuilt in %s; generation %d is live", time.Since(began).Round(100*time.Millisecond), rebuild.Generation))
		if left != nil {
			t.Row("warning: " + left.Detail)
		}
	})
}

type rebuilt struct {
	Rebuild
	OldGenerations *control.Cleanup `json:"oldGenerations,omitempty"`
}

// await returns what --all has left of the old generation, if anything. It rides out a restart of the server, which goes
// on with the rebuild by itself.
func (c *rebuildCommand) await(p *command.Program, to *command.Client, rebuild Rebuild) (left *control.Cleanup, _ error) {
	progress := p.Progress()
	defer progress.Clear()
	for polls := time.Duration(1); ; polls++ {
		var status Status
		text, err := to.Call(p, http.MethodGet, "/admin/status", nil)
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
		behind := func(in InstanceStatus) bool { return in.Generation < rebuild.Generation }
		switched := status.Generation >= rebuild.Generation && !slices.ContainsFunc(status.Instances, behind)
		switch old := status.OldGenerations; {
		case !switched || !c.All && lag >= 10_000: // Under traffic a lag is never 0. The sync waits for the rest.
			progress.Show(fmt.Sprintf("rebuilding: %d records wait", lag))
		case !c.All:
			return nil, to.Sync(p)
		case old != nil && old.State == control.Deleting:
			progress.Show("deleting the old generation")
		default:
			return old, to.Sync(p)
		}
		topology.Sleep(p, min(polls*100*time.Millisecond, time.Second))
	}
}
