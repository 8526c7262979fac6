package topology

import (
	"fmt"
	"time"

	"github.com/freshetfeed/freshet/topology/internal/broker"
)

// upkeepEvery is how often a runtime looks after its local copies and its topics. Tests shorten it.
var upkeepEvery = time.Minute

func (r *Runtime) runPruner() {
	for Sleep(r.life, upkeepEvery) {
		r.pruneCopies(time.Now())
	}
}

// runReplicator gives topics more replicas once the cluster has the brokers for them.
func (r *Runtime) runReplicator() {
	var own []string
	for _, t := range r.layout.topics() {
		if !t.Borrowed {
			own = append(own, t.Name)
		}
	}
	type outcome struct {
		short []string
		err   error
	}
	before := 0
	for pause := time.Duration(0); Sleep(r.life, pause); {
		o, err := promptly(r.life, r, func() (o outcome, _ error) {
			o.short, o.err = r.client.Replicate(r.life, own)
			return o, nil
		})
		if err != nil || o.err != nil && !broker.Refused(o.err) { // An outage is reported by all that needs Kafka.
			pause = upkeepEvery
			continue
		}
		r.warn(replicaWarning(o.short, o.err))
		switch {
		case len(o.short) == 0 && before == 0:
			pause = upkeepEvery
		case len(o.short) != before: // It follows the copying closely while that gets on.
			pause = upkeepEvery / 60
		default:
			pause = min(2*pause, upkeepEvery)
		}
		before = len(o.short)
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
		r.layout.config.Logger.Warn(warning)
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
