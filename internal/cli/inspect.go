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
	"github.com/freshetfeed/freshet/topology"
)

type statusCommand struct {
	operator `embed:""`
}

func (c *statusCommand) Run(p *program) error {
	status, err := fetch[server.Status](p, c.remote, http.MethodGet, "/admin/status", nil)
	if err != nil {
		return err
	}
	return report(p, c.operator, status, func(t table) {
		if t.row(fmt.Sprint("generation ", status.Generation)); status.Building != 0 {
			t.row(fmt.Sprintf("generation %d is being built, with a lag of %d", status.Building, buildingLag(status)))
		}
		for _, warning := range warningsOf(status) {
			t.row("warning: " + warning)
		}
		for _, in := range status.Instances {
			t.row()
			t.row(fmt.Sprintf("instance %s at %s (%s): %s", in.Name, in.URL, strings.Join(in.Roles, ", "), map[bool]string{true: "ready", false: "not ready"}[in.Ready]))
			t.row(pairs(in.Services))
			t.row(pairs(in.Settings.InForce))
			if in.Audit != nil {
				t.row(fmt.Sprintf("audit at %s: %d records, %d differences", in.Audit.At.Format("15:04 MST"), in.Audit.Records, len(in.Audit.Differences)))
			}
			t.row("GROUP", "STATE", "PARTITIONS", "LAG", "PENDING", "HANDLED", "RETRIED", "DEAD", "CAUSE")
			for _, g := range in.Groups {
				t.row(g.Group, g.State, len(g.Partitions), g.Lag, g.Pending, g.Handled, g.Retried, g.Dead, g.Cause)
			}
		}
	})
}

func pairs(values map[string]string) string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, name+": "+values[name])
	}
	return strings.Join(all, ", ")
}

func buildingLag(status server.Status) (lag int64) {
	for _, in := range status.Instances {
		lag = max(lag, totalLag(in.Building))
	}
	return lag
}

func totalLag(groups []topology.Status) (lag int64) {
	for _, g := range groups {
		lag += g.Lag
	}
	return lag
}

type traceCommand struct {
	operator `embed:""`
	Activity string `arg:"" help:"An activityId."`
}

func (c *traceCommand) Run(p *program) error {
	trace, err := fetch[server.Trace](p, c.remote, http.MethodGet, "/admin/trace?activityId="+url.QueryEscape(c.Activity), nil)
	if err != nil {
		return err
	}
	return report(p, c.operator, trace, func(t table) {
		for _, stage := range trace.Stages {
			t.row(stage.Group, map[bool]string{true: "reached", false: "not reached"}[stage.Reached], stage.Detail)
		}
		for _, letter := range trace.Letters {
			t.row(letter.Processor, fmt.Sprint("dead letter ", letter.ID), firstLine(letter.Cause))
		}
	})
}

type explainCommand struct {
	operator `embed:""`
	Reader   string `arg:"" help:"A reader's id."`
	Post     string `arg:"" help:"A post's objectId."`
}

func (c *explainCommand) Run(p *program) error {
	e, err := fetch[repair.Explanation](p, c.remote, http.MethodGet, "/admin/explain?"+url.Values{"userId": {c.Reader}, "objectId": {c.Post}}.Encode(), nil)
	if err != nil {
		return err
	}
	return report(p, c.operator, e, func(t table) {
		switch {
		case e.InTimeline:
			t.row("The post is in the reader's timeline:")
		case e.Visible:
			t.row("The reader may see the post, but it is not in their timeline:")
		default:
			t.row("The reader cannot see the post:")
		}
		for _, reason := range e.Reasons {
			t.row("- " + reason)
		}
	})
}

type setCommand struct {
	operator `embed:""`
	Values   []string `arg:"" optional:"" name:"flag=value" help:"push-limit, active-window, push-rate or pull-percent. An empty value gives the flag back."`
}

func (c *setCommand) Run(p *program) error {
	values := map[string]string{}
	for _, pair := range c.Values {
		flag, value, given := strings.Cut(pair, "=")
		if values[flag] = value; !given {
			return fmt.Errorf("%q must be like push-limit=500", pair)
		}
	}
	settings, err := fetch[server.Settings](p, c.remote, http.MethodPatch, "/admin/settings", values)
	if err != nil {
		return err
	}
	return report(p, c.operator, settings, func(t table) {
		t.row("SETTING", "IN FORCE", "SET TO")
		for _, flag := range slices.Sorted(maps.Keys(settings.InForce)) {
			t.row(flag, settings.InForce[flag], cmp.Or(settings.Overrides[flag], "-"))
		}
	})
}
