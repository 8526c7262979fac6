package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/internal/server"
)

type dlqCommands struct {
	List   dlqList   `cmd:"" default:"withargs" help:"List dead letters."`
	Show   dlqShow   `cmd:"" help:"Show dead letters whole."`
	Replay dlqReplay `cmd:"" help:"Hand dead letters to their processors once more."`
	Drop   dlqDrop   `cmd:"" help:"Take dead letters off the list."`
}

// letters chooses dead letters. Each filter that is given must match.
type letters struct {
	operator  `embed:""`
	IDs       []int64 `arg:"" optional:"" name:"id" help:"Their ids."`
	Processor string  `placeholder:"NAME" help:"Only those of this processor."`
	Cause     string  `placeholder:"TEXT" help:"Only those whose cause holds this text."`
	From      moment  `placeholder:"TIME" help:"Only those since a time, in UTC unless it names a zone, or an age such as 2h."`
	To        moment  `placeholder:"TIME" help:"Only those before a time."`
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
	for name, at := range map[string]moment{"from": l.From, "to": l.To} {
		if !at.IsZero() {
			query.Set(name, at.Format(time.RFC3339Nano))
		}
	}
	return query
}

func (l letters) list(p *program, limit int) (server.Letters, error) {
	return fetch[server.Letters](p, l.remote, http.MethodGet, fmt.Sprintf("/admin/dlq?limit=%d&%s", limit, l.query().Encode()), nil)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.160s", line)
}

type dlqList struct {
	letters `embed:""`
	Limit   int `default:"100" help:"How many to list."`
}

func (c *dlqList) Run(p *program) error {
	list, err := c.list(p, c.Limit)
	if err != nil {
		return err
	}
	return report(p, c.operator, list, func(t table) {
		t.row("ID", "TIME", "PROCESSOR", "CAUSE")
		for _, l := range list.Letters {
			t.row(l.ID, l.Time.Format(time.RFC3339), l.Processor, firstLine(l.Cause))
		}
		t.row(fmt.Sprintf("%d of %d", len(list.Letters), list.Total))
	})
}

type dlqShow struct {
	letters `embed:""`
}

func (c *dlqShow) Run(p *program) error {
	list, err := c.list(p, 20)
	if err != nil {
		return err
	} else if list.Total == 0 {
		return errors.New("no open dead letter matches")
	}
	return report(p, c.operator, list, func(t table) {
		for _, l := range list.Letters {
			t.row("id", l.ID)
			t.row("processor", fmt.Sprintf("%s, at %s, after %d attempts", l.Processor, l.Time.Format(time.RFC3339), l.Attempts))
			t.row("from", fmt.Sprintf("%s%s, partition %d, offset %d", l.Topic, l.Timer, l.Partition, l.Offset))
			t.row("key", fmt.Sprintf("%q", l.Key))
			t.row("value", l.Text)
			for line := range strings.Lines(l.Cause) {
				t.row("cause", strings.TrimSpace(line))
			}
			t.row()
		}
	})
}

// chosen are the letters that a command changes.
type chosen struct {
	letters `embed:""`
	All     bool `help:"Choose every one."`
}

// settle acts on the letters that match now, and on none that come while the user is asked.
func (c chosen) settle(p *program, action, outcome string, agree func(n int) error) error {
	query := c.query()
	if len(query) == 0 && !c.All {
		return errors.New("choose dead letters by id, --processor, --cause, --from or --to, or give --all")
	}
	list, err := c.list(p, 1)
	if err == nil && list.Total > 0 {
		err = agree(list.Total)
	}
	var done server.Settled
	if query.Set("through", fmt.Sprint(list.Last)); err == nil && list.Total > 0 {
		done, err = fetch[server.Settled](p, c.remote, http.MethodPost, "/admin/dlq/"+action+"?"+query.Encode(), nil)
	}
	if err != nil {
		return err
	}
	err = report(p, c.operator, done, func(t table) {
		for _, refused := range done.Refused {
			t.row(refused.ID, refused.Refused)
		}
		t.row(fmt.Sprintf("%s %d dead letters", outcome, done.Settled))
	})
	if len(done.Refused) > 0 {
		return fmt.Errorf("%d could not be %s", len(done.Refused), outcome)
	}
	return err
}

type dlqReplay struct {
	chosen `embed:""`
}

func (c *dlqReplay) Run(p *program) error {
	return c.settle(p, "replay", "replayed", func(int) error { return nil })
}

type dlqDrop struct {
	chosen  `embed:""`
	consent `embed:""`
}

func (c *dlqDrop) Run(p *program) error {
	return c.settle(p, "drop", "dropped", func(n int) error { return c.ask(p, "This drops %d dead letters for good.", n) })
}
