package app

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/topology/app/command"
)

type dlqCommands struct {
	List   dlqList   `cmd:"" default:"withargs" help:"List dead letters."`
	Show   dlqShow   `cmd:"" help:"Show dead letters whole."`
	Replay dlqReplay `cmd:"" help:"Hand dead letters to their processors once more."`
	Drop   dlqDrop   `cmd:"" help:"Take dead letters off the list."`
}

// letters chooses dead letters. Each filter that is given must match.
type letters struct {
	command.Operator `embed:""`
	IDs              []int64        `arg:"" optional:"" name:"id" help:"Their ids."`
	Processor        string         `placeholder:"NAME" help:"Only those of this processor."`
	Cause            string         `placeholder:"TEXT" help:"Only those whose cause holds this text."`
	From             command.Moment `placeholder:"TIME" help:"Only those since a time, in UTC unless it names a zone, or an age such as 2h."`
	To               command.Moment `placeholder:"TIME" help:"Only those before a time."`
}

func (l letters) query() url.Values {
	query := url.Values{}
	for _, id := range l.IDs {
		query.Add("id", fmt.Sprint(id))
	}
	for name, value := range map[string]string{"processor": l.Processor, "cause": l.Cause} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, at := range map[string]command.Moment{"from": l.From, "to": l.To} {
		if !at.IsZero() {
			query.Set(name, at.Format(time.RFC3339Nano))
		}
	}
	return query
}

func (l letters) list(p *command.Program, limit int) (Letters, error) {
	return command.Fetch[Letters](p, l.Remote, http.MethodGet, fmt.Sprintf("/admin/dlq?limit=%d&%s", limit, l.query().Encode()))
}

type dlqList struct {
	letters `embed:""`
	Limit   int `default:"100" help:"How many to list."`
}

func (c *dlqList) Run(p *command.Program) error {
	list, err := c.list(p, c.Limit)
	if err != nil {
		return err
	}
	return command.Report(p, c.Operator, list, func(t command.Table) {
		t.Row("ID", "TIME", "PROCESSOR", "CAUSE")
		for _, l := range list.Letters {
			t.Row(l.ID, l.Time.Format(time.RFC3339), l.Processor, command.FirstLine(l.Cause))
		}
		t.Row(fmt.Sprintf("%d of %d", len(list.Letters), list.Total))
	})
}

type dlqShow struct {
	letters `embed:""`
}

func (c *dlqShow) Run(p *command.Program) error {
	list, err := c.list(p, 20)
	if err != nil {
		return err
	} else if list.Total == 0 {
		return errors.New("no open dead letter matches")
	}
	return command.Report(p, c.Operator, list, func(t command.Table) {
		for _, l := range list.Letters {
			t.Row("id", l.ID)
			t.Row("processor", fmt.Sprintf("%s, at %s, after %d attempts", l.Processor, l.Time.Format(time.RFC3339), l.Attempts))
			t.Row("from", fmt.Sprintf("%s%s, partition %d, offset %d", l.Topic, l.Timer, l.Partition, l.Offset))
			t.Row("key", fmt.Sprintf("%q", l.Key))
			t.Row("value", l.Text)
			for line := range strings.Lines(l.Cause) {
				t.Row("cause", strings.TrimSpace(line))
			}
			t.Row()
		}
	})
}

// chosen are the letters that a command changes.
type chosen struct {
	letters `embed:""`
	All     bool `env:"-" help:"Choose every one."`
}

// settle acts on the letters that match now, and on none that come while the user is asked.
func (c chosen) settle(p *command.Program, action, outcome string, agree func(n int) error) error {
	query := c.query()
	if len(query) == 0 && !c.All {
		return errors.New("choose dead letters by id, --processor, --cause, --from or --to, or give --all")
	}
	list, err := c.list(p, 1)
	if err == nil && list.Total > 0 {
		err = agree(list.Total)
	}
	var done Settled
	query.Set("through", fmt.Sprint(list.Last))
	if err == nil && list.Total > 0 {
		done, err = command.Fetch[Settled](p, c.Remote, http.MethodPost, "/admin/dlq/"+action+"?"+query.Encode())
	}
	if err != nil {
		return err
	}
	err = command.Report(p, c.Operator, done, func(t command.Table) {
		for _, refused := range done.Refused {
			t.Row(refused.ID, refused.Refused)
		}
		t.Row(fmt.Sprintf("%s %d dead letters", outcome, done.Settled))
	})
	if len(done.Refused) > 0 {
		return fmt.Errorf("%d could not be %s", len(done.Refused), outcome)
	}
	return err
}

type dlqReplay struct {
	chosen `embed:""`
}

func (c *dlqReplay) Run(p *command.Program) error {
	return c.settle(p, "replay", "replayed", func(int) error { return nil })
}

type dlqDrop struct {
	chosen          `embed:""`
	command.Consent `embed:""`
}

func (c *dlqDrop) Run(p *command.Program) error {
	return c.settle(p, "drop", "dropped", func(n int) error { return c.Ask(p, "This drops %d dead letters for good.", n) })
}
