package delivery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/topology"
)

const (
	// taskLife is how long any task is kept after its last heartbeat.
	taskLife = 7 * 24 * time.Hour
	// keptJobs is how many of a webhook's latest finished jobs are kept beyond that. It is as many as its list shows.
	keptJobs = 50
	// expireEvery is how often an instance looks for tasks to delete.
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
	byWebhook := map[string][]idleTask{}
	err := c.scanTasks(ctx, "", func(id string, t webhooks.Task) {
		if !t.State.Running() {
			webhookID, _ := webhooks.WebhookOf(id)
			byWebhook[webhookID] = append(byWebhook[webhookID], idleTask{id, t.State, t.Heartbeat})
		}
	})
	if err != nil {
		return err
	}
	if err := c.registry.pass(ctx, time.Now()); err != nil {
		return err
	}
	var deletions []topology.Record[webhooks.Task]
	for webhookID, tasks := range byWebhook {
		subscription, err := c.subscriptions.Get(webhookID)
		if err != nil {
			return err
		}
		for _, id := range expired(tasks, subscription.Deleted) {
			deletions = append(deletions, topology.Record[webhooks.Task]{Key: id, Deleted: true})
		}
	}
	for some := range slices.Chunk(deletions, deletionsPerRequest) {
		err = errors.Join(err, webhooks.Checkpoints.Publish(ctx, c.host, some...))
	}
	return err
}

// idleTask is a webhook's live delivery, or a job that does not run.
type idleTask struct {
	id        string
	state     webhooks.State
	heartbeat codecs.Time
}

// expired chooses which of one webhook's idle tasks to delete.
func expired(tasks []idleTask, webhookDeleted bool) (ids []string) {
	slices.SortFunc(tasks, func(a, b idleTask) int { return cmp.Compare(b.heartbeat, a.heartbeat) })
	finished := 0
	for _, t := range tasks {
		_, job := webhooks.WebhookOf(t.id)
		wanted := !job // Live delivery keeps its offset, however quiet the webhook is.
		if t.state == webhooks.Completed || t.state == webhooks.Failed {
			finished++
			wanted = finished <= keptJobs
		}
		if (webhookDeleted || !wanted) && after(t.heartbeat, taskLife) < now() {
			ids = append(ids, t.id)
		}
	}
	return ids
}
