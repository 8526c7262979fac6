package webhooks

import (
	"cmp"
	"strings"
	"time"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/topology"
)

// DeliveryGroup names the processor that keeps [Tasks].
const DeliveryGroup = "webhook-delivery"

// TendEvery is how often the owner of a running task tells its courier to go on.
const TendEvery = 2 * time.Second

var (
	taskCodec = codecs.Binary[Task]()

	// Checkpoints is the source of truth for tasks: plain records, each the whole of a task or its deletion.
	Checkpoints = topology.NewStream("webhook_tasks", taskCodec, topology.External(), topology.Deletable())
	// Tasks holds each webhook's live delivery under the webhook's id, and each replay job under its own.
	Tasks = topology.NewTable("webhook-tasks", taskCodec)

	backlogs = topology.NewTable("webhook-backlogs", codecs.Binary[backlog]())
	tend     = topology.NewTimer("webhook-tend", topology.ProcessingTime)
)

// State is how far a replay job has got.
type State string

// The states. A job is Proposed, and Withdrawn if it has a rival, before anyone is told its id.
const (
	Proposed  State = "PROPOSED"
	Withdrawn State = "WITHDRAWN"
	Open      State = "OPEN"
	Started   State = "STARTED"
	Ongoing   State = "ONGOING"
	Completed State = "COMPLETED"
	Failed    State = "FAILED"
)

// Running reports whether a job needs a worker.
func (s State) Running() bool { return s == Open || s == Started || s == Ongoing }

// JobID returns the id of one of a webhook's jobs. With an empty name it is the prefix of them all.
func JobID(webhookID, name string) string { return webhookID + "." + name }

// WebhookOf returns the webhook that a task belongs to, and whether the task is a replay job.
func WebhookOf(task string) (webhookID string, job bool) {
	webhookID, _, job = strings.Cut(task, ".")
	return webhookID, job
}

// Task is the progress of a webhook's live delivery, or of a replay job, through the delivery log.
type Task struct {
	// Claims counts the workers that have taken it up. A checkpoint of an earlier one is ignored.
	Claims    int
	Worker    string
	Heartbeat codecs.Time

	// Next is the offset to go on from, and Through when the entry before it was logged.
	Next      int64
	Through   codecs.Time
	Delivered int64
	Recent    []Attempt
	NotBefore codecs.Time // set by Retry-After

	// Of live delivery.
	Retries                 []Retry // in order of offset
	FailingSince, Succeeded codecs.Time

	// Of a job.
	State    State
	From, To codecs.Time
	Failure  string
	// NextMirrored is Next in the other region's log.
	NextMirrored int64
}

// Retry is an entry that has failed and will be sent again.
type Retry struct {
	Offset     int64
	Attempts   int
	First, Due codecs.Time
	// Shunned is set if it keeps failing while the endpoint takes other entries.
	Shunned bool
}

// Attempt is one request to an endpoint.
type Attempt struct {
	MessageID, ActivityID string
	At                    codecs.Time
	Took                  time.Duration
	Status                int    // 0 without an answer
	Error                 string // empty after a 2xx
}

// Wire implements [codecs.Wired].
func (t *Task) Wire(w *codecs.Wire) {
	if w.VersionIf(2, t.NextMirrored != 0) >= 2 {
		codecs.Int(w, &t.NextMirrored)
	}
	codecs.Int(w, &t.Claims)
	codecs.Text(w, &t.Worker)
	codecs.Int(w, &t.Next)
	codecs.Int(w, &t.Delivered)
	codecs.Text(w, &t.State)
	codecs.Text(w, &t.Failure)
	for _, at := range []*codecs.Time{&t.Heartbeat, &t.Through, &t.NotBefore, &t.FailingSince, &t.Succeeded, &t.From, &t.To} {
		codecs.Int(w, at)
	}
	codecs.List(w, &t.Recent, func(w *codecs.Wire, a *Attempt) {
		codecs.Text(w, &a.MessageID)
		codecs.Text(w, &a.ActivityID)
		codecs.Int(w, &a.At)
		codecs.Int(w, &a.Took)
		codecs.Int(w, &a.Status)
		codecs.Text(w, &a.Error)
	})
	codecs.List(w, &t.Retries, func(w *codecs.Wire, r *Retry) {
		codecs.Int(w, &r.Offset)
		codecs.Int(w, &r.Attempts)
		codecs.Int(w, &r.First)
		codecs.Int(w, &r.Due)
		codecs.Bool(w, &r.Shunned)
	})
}

// Outranks reports whether this claim to a task ends another.
func (t *Task) Outranks(other *Task) bool {
	return cmp.Or(cmp.Compare(t.Claims, other.Claims), cmp.Compare(t.Worker, other.Worker)) > 0
}

// backlog is what the owner of a task knows beside its checkpoint.
type backlog struct {
	end int64       // the offset after the webhook's newest entry
	due codecs.Time // of its one timer, or 0
}

func (b *backlog) Wire(w *codecs.Wire) {
	w.Version(1)
	codecs.Int(w, &b.end)
	codecs.Int(w, &b.due)
}

// tendWithin stores a backlog, and makes sure that its task is tended within a time.
func tendWithin(ctx *topology.Context, task string, b backlog, within time.Duration) {
	if due := codecs.TimeOf(ctx.Now().Add(within)); b.due == 0 || b.due > due {
		if b.due != 0 {
			tend.Cancel(ctx, task, b.due.Time())
		}
		b.due = due
		tend.Set(ctx, task, due.Time())
	}
	backlogs.Set(ctx, task, b)
}

// forget deletes all that is known of a task.
func forget(ctx *topology.Context, task string) {
	if due := backlogs.Get(ctx, task).due; due != 0 {
		tend.Cancel(ctx, task, due.Time())
	}
	backlogs.Delete(ctx, task)
	Tasks.Delete(ctx, task)
}

// dispatcher gives each task to the instance that owns its partition. Handlers never wait for an endpoint: they keep a
// timer for each task with work left, and the courier works on it for as long as that timer keeps firing here. When an
// instance falls silent, its partitions and their timers move, and the work with them.
func dispatcher(log *topology.Stream[codecs.Event], courier Courier) topology.Group {
	return topology.Processor(DeliveryGroup,
		topology.From(topology.Oldest), topology.Persist(Tasks), topology.Persist(backlogs),
		topology.Input(log, func(ctx *topology.Context, id string, e codecs.Event) error {
			b := backlogs.Get(ctx, id)
			courier.Offer(Entry{Key: id, Value: e, Offset: ctx.Offset(), Timestamp: ctx.Timestamp()}, b.end-1)
			b.end = ctx.Offset() + 1
			tendWithin(ctx, id, b, TendEvery)
			return nil
		}),
		topology.Input(Checkpoints, func(ctx *topology.Context, id string, t Task) error {
			if ctx.Deleted() {
				forget(ctx, id)
				return nil
			}
			old := Tasks.Get(ctx, id)
			if old.Outranks(&t) || old.State == Completed || old.State == Failed {
				return nil
			}
			Tasks.Set(ctx, id, t)
			if t.State.Running() && !old.State.Running() {
				tendWithin(ctx, id, backlog{}, 0)
			}
			return nil
		}),
		topology.OnTimer(tend, func(ctx *topology.Context, id string) error {
			if _, job := WebhookOf(id); job && !Tasks.Get(ctx, id).State.Running() {
				backlogs.Delete(ctx, id)
				return nil
			}
			b := backlog{end: backlogs.Get(ctx, id).end}
			if again, more := courier.Tend(id, b.end-1); more {
				tendWithin(ctx, id, b, again)
			} else {
				backlogs.Set(ctx, id, b)
			}
			return nil
		}),
	)
}
