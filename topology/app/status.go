package app

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app/control"
)

// Status is the state of a namespace.
type Status struct {
	Generation int `json:"generation"`
	// Building is the generation that a rebuild is deriving, if one runs.
	Building int `json:"building,omitzero"`
	// OldGenerations is set while something is left of those before the live one.
	OldGenerations *control.Cleanup `json:"oldGenerations,omitempty"`
	Instances      []InstanceStatus `json:"instances"`
}

// InstanceStatus is the state of one instance.
type InstanceStatus struct {
	Name       string   `json:"name"`
	URL        string   `json:"url"`
	Roles      []string `json:"roles"`
	Ready      bool     `json:"ready"`
	Generation int      `json:"generation"`
	// Behind names the features that have yet to catch up, and whose routes answer 503.
	Behind []string `json:"behind,omitempty"`
	// Services has "ok", or the error, for kafka and each [Service].
	Services map[string]string `json:"services"`
	// Warnings say what is wrong with the topics, each with its fix.
	Warnings []string          `json:"warnings,omitempty"`
	Settings Settings          `json:"settings"`
	Groups   []topology.Status `json:"groups"`
	// Building has the groups of the generation on standby.
	Building []topology.Status `json:"building,omitempty"`
	// Audit is the last one that this instance made.
	Audit *Audit `json:"audit,omitempty"`
}

// Settings are the flags that can be changed at run time, by name.
type Settings struct {
	// Overrides are the values that were set, and replace the flags of every instance.
	Overrides map[string]string `json:"overrides"`
	// InForce are this instance's values now.
	InForce map[string]string `json:"inForce"`
}

// Settings returns the settings of the live generation.
func (in *Instance) Settings() Settings {
	var settings Settings
	if !in.driven() {
		settings.Overrides = in.Board.Settings()
	}
	if hook := in.live.Load().hooks.Settings; hook != nil {
		settings.InForce = hook()
	}
	return settings
}

// statusTimeout bounds what a service that has gone silent adds to a status.
const statusTimeout = 3 * time.Second

// Status asks every instance, or while Kafka is down only this one.
func (in *Instance) Status(ctx context.Context) (Status, error) {
	if in.driven() {
		return Status{}, errors.New("a test driver has no status")
	}
	plan := in.Board.Plan()
	status := Status{Generation: plan.Live, Building: plan.Building, OldGenerations: in.leftovers(plan.Live)}
	brief, cancel := context.WithTimeout(ctx, 3*statusTimeout)
	defer cancel()
	reports, err := in.questions.report.Ask(brief, struct{}{})
	if err != nil {
		own, err := in.instanceStatus(ctx, struct{}{})
		status.Instances = append(status.Instances, own)
		return status, err
	}
	for _, report := range reports {
		status.Instances = append(status.Instances, report)
	}
	slices.SortFunc(status.Instances, func(a, b InstanceStatus) int { return strings.Compare(a.Name, b.Name) })
	return status, nil
}

func (in *Instance) instanceStatus(ctx context.Context, _ struct{}) (InstanceStatus, error) {
	status := InstanceStatus{Name: in.Roster.Name, URL: in.URL, Roles: in.Options.Roles, Ready: in.Roster.Ready(), Services: map[string]string{}, Audit: in.LastAudit.Load()}
	st := in.live.Load()
	if st == nil {
		return status, nil
	}
	status.Generation, status.Settings = st.root.Number, in.Settings()
	status.Warnings = in.warnings(st)
	for _, f := range st.features {
		if in.isBehind(f) {
			status.Behind = append(status.Behind, f.label())
		}
	}
	kafka := Service{Name: "kafka", Ping: func(ctx context.Context) (err error) {
		if err = st.runtime.Ping(ctx); err == nil {
			status.Groups, err = st.runtime.Status(ctx)
		}
		if standby := in.standby.Load(); standby != nil && err == nil {
			status.Building, _ = standby.runtime.Status(ctx)
		}
		return err
	}}
	for _, service := range append([]Service{kafka}, st.services...) {
		brief, cancel := context.WithTimeout(ctx, statusTimeout)
		status.Services[service.Name] = "ok"
		if err := service.Ping(brief); err != nil {
			status.Services[service.Name] = err.Error()
		}
		cancel()
	}
	return status, nil
}
