package courier

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// taskLife is how long a task that will never run again can still be looked at, from its last heartbeat.
	taskLife = 7 * 24 * time.Hour
	// expireEvery is how often an instance looks for such tasks.
	expireEvery = time.Hour
	// deletionsPerRequest bounds one write to Kafka.
	deletionsPerRequest = 1000
)

// expireRegularly deletes old tasks from the compacted topic, and through it from the table. Tasks are not mirrored, so
// each of two regions deletes its own, whichever is a webhook's home. Instances that delete one task together do no harm.
func (c *Courier) expireRegularly() {
	for pause := time.Duration(0); topology.Sleep(c.life, pause); {
		pause = expireEvery
		if err := c.expireTasks(c.life); err != nil {
			c.logger.Debug("could not delete old webhook tasks", "error", err)
			pause = time.Minute
		}
	}
}

func (c *Courier) expireTasks(ctx context.Context) error {
	var old []string
	err := c.scanTasks(ctx, "", func(id string, t webhooks.Task) {
		if !t.State.Running() && after(t.Heartbeat, taskLife) < now() {
			old = append(old, id)
		}
	})
	if err != nil {
		return err
	}
	if err := c.registry.pass(ctx, time.Now()); err != nil {
		return err
	}
	var deletions []topology.Record[webhooks.Task]
	for _, id := range old {
		webhookID, job := webhooks.WebhookOf(id)
		subscription, err := c.subscriptions.Get(webhookID)
		if err != nil {
			return err
		}
		if job || subscription.Deleted { // Live delivery keeps its offset, however quiet the webhook is.
			deletions = append(deletions, topology.Record[webhooks.Task]{Key: id, Deleted: true})
		}
	}
	for some := range slices.Chunk(deletions, deletionsPerRequest) {
		err = errors.Join(err, webhooks.Checkpoints.Publish(ctx, c.host, some...))
	}
	return err
}
