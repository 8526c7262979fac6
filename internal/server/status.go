package server

import (
	"context"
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
	// Services has "ok", or the error, for kafka, redis and search.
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

// statusTimeout bounds what a service that has gone silent adds to a status.
const statusTimeout = 3 * time.Second

// Status asks every instance, or while Kafka is down only this one.
func (s *Server) Status(ctx context.Context) (Status, error) {
	plan := s.board.Plan()
	status := Status{Generation: plan.Live, Building: plan.Building, OldGenerations: s.leftovers(plan.Live)}
	brief, cancel := context.WithTimeout(ctx, 3*statusTimeout)
	defer cancel()
	reports, err := s.report.Ask(brief, struct{}{})
	if err != nil {
		own, err := s.instanceStatus(ctx, struct{}{})
		status.Instances = append(status.Instances, own)
		return status, err
	}
	for _, report := range reports {
		status.Instances = append(status.Instances, report)
	}
	slices.SortFunc(status.Instances, func(a, b InstanceStatus) int { return strings.Compare(a.Name, b.Name) })
	return status, nil
}

func (s *Server) instanceStatus(ctx context.Context, _ struct{}) (InstanceStatus, error) {
	status := InstanceStatus{Name: s.roster.Name, URL: s.URL, Roles: s.options.Roles, Ready: s.roster.Ready(), Services: map[string]string{}, Audit: s.audit.Load()}
	st := s.live.Load()
	if st == nil {
		return status, nil
	}
	status.Generation, status.Settings = st.generation, s.settings()
	status.Warnings = s.warnings(st)
	for name, check := range map[string]func(context.Context) error{
		"redis": st.config.Cache.Ping, "search": st.config.Index.Ping,
		"kafka": func(ctx context.Context) (err error) {
			if err = st.Host.Ping(ctx); err == nil {
				status.Groups, err = st.runtime.Status(ctx)
			}
			if standby := s.standby.Load(); standby != nil && err == nil {
				status.Building, _ = standby.runtime.Status(ctx)
			}
			return err
		},
	} {
		brief, cancel := context.WithTimeout(ctx, statusTimeout)
		status.Services[name] = "ok"
		if err := check(brief); err != nil {
			status.Services[name] = err.Error()
		}
		cancel()
	}
	return status, nil
}
