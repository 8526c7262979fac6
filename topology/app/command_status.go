package app

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/command"
)

type statusCommand struct {
	command.Operator `embed:""`
}

func (c *statusCommand) Run(p *command.Program) error {
	status, err := command.Fetch[Status](p, c.Remote, http.MethodGet, "/admin/status")
	if err != nil {
		return err
	}
	return command.Report(p, c.Operator, status, func(t command.Table) {
		t.Row(fmt.Sprint("generation ", status.Generation))
		if status.Building != 0 {
			t.Row(fmt.Sprintf("generation %d is being built, with a lag of %d", status.Building, buildingLag(status)))
		}
		for _, warning := range warningsOf(status) {
			t.Row("warning: " + warning)
		}
		for _, in := range status.Instances {
			t.Row()
			t.Row(fmt.Sprintf("instance %s at %s (%s): %s", in.Name, in.URL, strings.Join(in.Roles, ", "), map[bool]string{true: "ready", false: "not ready"}[in.Ready]))
			t.Row(pairs(in.Services))
			if len(in.Settings.InForce) > 0 {
				t.Row(pairs(in.Settings.InForce))
			}
			if len(in.Behind) > 0 {
				t.Row("catching up, so their routes are 503: " + strings.Join(in.Behind, ", "))
			}
			if in.Audit != nil {
				t.Row(fmt.Sprintf("audit at %s: %d records, %d differences", in.Audit.At.Format("15:04 MST"), in.Audit.Records, len(in.Audit.Differences)))
			}
			t.Row("GROUP", "STATE", "PARTITIONS", "LAG", "PENDING", "HANDLED", "RETRIED", "DEAD", "CAUSE")
			for _, g := range in.Groups {
				t.Row(g.Group, g.State, len(g.Partitions), g.Lag, g.Pending, g.Handled, g.Retried, g.Dead, g.Cause)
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

func buildingLag(status Status) (lag int64) {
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

// warningsOf returns what an operator should mend, each thing once however many instances see it.
func warningsOf(status Status) (warnings []string) {
	if old := status.OldGenerations; old != nil && old.Detail != "" {
		warnings = append(warnings, old.Detail)
	}
	for _, in := range status.Instances {
		warnings = append(warnings, in.Warnings...)
	}
	slices.Sort(warnings)
	return slices.Compact(warnings)
}
