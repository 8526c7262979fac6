package run

import (
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// MaintenanceInterval is how often a runtime looks after its local copies and its topics. Tests shorten it.
var MaintenanceInterval = time.Minute

func (r *Runtime) runPruner() {
	for wait.Sleep(r.life, MaintenanceInterval) {
		r.PruneCopies(time.Now())
	}
}

// runReplicator gives topics more replicas once the cluster has the brokers for them.
func (r *Runtime) runReplicator() {
	var own []string
	for _, t := range r.layout.Topics() {
		if !t.Borrowed {
			own = append(own, t.Name)
		}
	}
	// While Kafka copies partitions, the loop looks often, and less often the longer that nothing changes.
	following := wait.Backoff{First: MaintenanceInterval / 60, Limit: MaintenanceInterval, Factor: 2}
	before, unchanged := 0, 0
	for pause := time.Duration(0); wait.Sleep(r.life, pause); {
		short, err := interruptible(r.life, r, func() ([]string, error) { return r.client.Replicate(r.life, own) })
		if err != nil && !broker.Refused(err) { // An outage is reported by all that needs Kafka.
			pause = MaintenanceInterval
			continue
		}
		r.warn(replicaWarning(short, err))
		switch {
		case len(short) == 0 && before == 0:
			pause = MaintenanceInterval
		case len(short) != before:
			unchanged = 0
			pause = following.Pause(unchanged)
		default:
			unchanged++
			pause = following.Pause(unchanged)
		}
		before = len(short)
	}
}

func replicaWarning(short []string, refusal error) string {
	const fewer = "some topics have fewer replicas than the brokers allow, so the loss of a broker could lose their records"
	switch {
	case len(short) > 0 && refusal != nil:
		return fmt.Sprintf("%s (%v): grant Alter on the cluster, or add replicas with kafka-reassign-partitions.sh", fewer, refusal)
	case len(short) > 0:
		return fewer + ": Kafka has been asked for more; if this stays, add them with kafka-reassign-partitions.sh"
	case refusal != nil:
		return fmt.Sprintf("some topics take a write that only one replica has (%v): grant AlterConfigs on them, or set their min.insync.replicas to 2", refusal)
	}
	return ""
}

func (r *Runtime) warn(warning string) {
	before := r.warning.Swap(warning)
	if warning != "" && warning != before {
		r.config.Logger.Warn(warning)
	}
}

// Warnings returns what an operator should know about the runtime's topics, each with its fix.
func (r *Runtime) Warnings() []string {
	warning, _ := r.warning.Load().(string)
	if warning == "" {
		return nil
	}
	return []string{warning}
}
