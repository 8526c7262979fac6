package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/internal/repair"
	"github.com/freshetfeed/freshet/internal/server"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/command"
)

type traceCommand struct {
	command.Operator `embed:""`
	Activity         string `arg:"" help:"An activityId."`
}

func (c *traceCommand) Run(p *command.Program) error {
	trace, err := command.Fetch[server.Trace](p, c.Remote, http.MethodGet, "/admin/trace?activityId="+url.QueryEscape(c.Activity))
	if err != nil {
		return err
	}
	return command.Report(p, c.Operator, trace, func(t command.Table) {
		for _, stage := range trace.Stages {
			t.Row(stage.Group, map[bool]string{true: "reached", false: "not reached"}[stage.Reached], stage.Detail)
		}
		for _, letter := range trace.Letters {
			t.Row(letter.Processor, fmt.Sprint("dead letter ", letter.ID), command.FirstLine(letter.Cause))
		}
	})
}

type explainCommand struct {
	command.Operator `embed:""`
	Reader           string `arg:"" help:"A reader's id."`
	Post             string `arg:"" help:"A post's objectId."`
}

func (c *explainCommand) Run(p *command.Program) error {
	e, err := command.Fetch[repair.Explanation](p, c.Remote, http.MethodGet, "/admin/explain?"+url.Values{"userId": {c.Reader}, "objectId": {c.Post}}.Encode())
	if err != nil {
		return err
	}
	return command.Report(p, c.Operator, e, func(t command.Table) {
		switch {
		case e.InTimeline:
			t.Row("The post is in the reader's timeline:")
		case e.Visible:
			t.Row("The reader may see the post, but it is not in their timeline:")
		default:
			t.Row("The reader cannot see the post:")
		}
		for _, reason := range e.Reasons {
			t.Row("- " + reason)
		}
	})
}

type setCommand struct {
	command.Operator `embed:""`
	Values           []string `arg:"" optional:"" name:"flag=value" help:"push-limit, active-window, push-rate or pull-percent. An empty value gives the flag back."`
}

func (c *setCommand) Run(p *command.Program) error {
	values := map[string]string{}
	for _, pair := range c.Values {
		flag, value, given := strings.Cut(pair, "=")
		values[flag] = value
		if !given {
			return fmt.Errorf("%q must be like push-limit=500", pair)
		}
	}
	settings, err := command.Submit[app.Settings](p, c.Remote, http.MethodPatch, "/admin/settings", values)
	if err != nil {
		return err
	}
	return command.Report(p, c.Operator, settings, func(t command.Table) {
		t.Row("SETTING", "IN FORCE", "SET TO")
		for _, flag := range slices.Sorted(maps.Keys(settings.InForce)) {
			t.Row(flag, settings.InForce[flag], cmp.Or(settings.Overrides[flag], "-"))
		}
	})
}
