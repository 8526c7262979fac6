package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshetfeed/freshet/processors/webhooks"
	"github.com/freshetfeed/freshet/views/api"
)

const (
	maxBodyBytes = 1 << 20
	maxAttempts  = 50
	maxJobs      = 50
)

type routes struct{ *Courier }

func addRoutes(a *api.API, c *Courier) {
	h := routes{c}
	handle := func(method, path string, handler api.Handler, params ...string) {
		a.Handle(method, path, func(w http.ResponseWriter, r *http.Request) error { return problem(handler(w, r)) }, params...)
	}
	handle(http.MethodPost, "/webhooks", h.create)
	handle(http.MethodGet, "/webhooks", h.list, "ownerId", "cursor", "limit")
	handle(http.MethodGet, "/webhooks/{id}", h.get)
	handle(http.MethodPatch, "/webhooks/{id}", h.update)
	handle(http.MethodDelete, "/webhooks/{id}", h.delete)
	handle(http.MethodPost, "/webhooks/{id}/rotate", h.rotate)
	handle(http.MethodGet, "/webhooks/{id}/attempts", h.attempts)
	handle(http.MethodPost, "/webhooks/{id}/replay", h.replay)
	handle(http.MethodGet, "/webhooks/{id}/replays", h.jobs)
	handle(http.MethodGet, "/replays/{id}", h.job)
}

func problem(err error) error {
	switch {
	case errors.As(err, new(Refusal)):
		return api.Problem{Status: http.StatusUnprocessableEntity, Detail: err.Error()}
	case errors.Is(err, ErrNoWebhook), errors.Is(err, ErrNoJob):
		return api.Problem{Status: http.StatusNotFound, Detail: err.Error()}
	case errors.Is(err, ErrBusy):
		return api.Problem{Status: http.StatusConflict, Detail: err.Error()}
	}
	return err
}

// read refuses unknown fields, so that a misspelt rule cannot widen a subscription.
func read[T any](w http.ResponseWriter, r *http.Request) (value T, _ error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if errors.As(err, new(*http.MaxBytesError)) {
		return value, api.Problem{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("the body is over the limit of %d bytes", maxBodyBytes)}
	}
	if err == nil {
		err = json.Unmarshal(body, &value, json.RejectUnknownMembers(true))
	}
	var wrong *json.SemanticError
	switch {
	case err == nil:
		return value, nil
	case !errors.As(err, &wrong) || wrong.JSONPointer == "":
		return value, Refusal("the body must be one JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return value, Refusal(fmt.Sprintf("%.100s is not a field", wrong.JSONPointer))
	}
	return value, Refusal(fmt.Sprintf("%.100s has the wrong type", wrong.JSONPointer))
}

// webhook is a subscription as callers see it. Only creation and rotation fill in the secret.
type webhook struct {
	WebhookID      string         `json:"webhookId"`
	Secret         string         `json:"secret,omitempty"`
	URL            string         `json:"url"`
	OwnerID        string         `json:"ownerId,omitempty"`
	Rules          webhooks.Rules `json:"rules"`
	CreatedAt      time.Time      `json:"createdAt"`
	Enabled        bool           `json:"enabled"`
	DisabledReason string         `json:"disabledReason,omitempty"`
	Home           string         `json:"home,omitempty"`
}

func show(s *webhooks.Subscription, secret string) webhook {
	return webhook{s.ID, secret, s.URL, s.OwnerID, s.Current.Rules, s.Created.Time(), s.Disabled == "", s.Disabled, s.HomeRegion()}
}

func (h routes) create(w http.ResponseWriter, r *http.Request) error {
	draft, err := read[Draft](w, r)
	if err != nil {
		return err
	}
	s, err := h.Create(r.Context(), draft)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/webhooks/"+s.ID)
	return api.WriteJSON(w, http.StatusCreated, show(s, s.Secret))
}

func (h routes) list(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "20"))
	if err != nil || limit < 1 || limit > 100 {
		return api.Problem{Status: http.StatusBadRequest, Detail: "limit must be from 1 to 100"}
	}
	var page struct {
		Webhooks []webhook `json:"webhooks"`
		Cursor   *string   `json:"cursor"`
	}
	owner := query.Get("ownerId")
	err = h.List(r.Context(), query.Get("cursor"), func(s webhooks.Subscription) bool {
		switch {
		case owner != "" && s.OwnerID != owner:
		case len(page.Webhooks) == limit:
			page.Cursor = &s.ID
		default:
			page.Webhooks = append(page.Webhooks, show(&s, ""))
		}
		return page.Cursor == nil
	})
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, page)
}

func (h routes) get(w http.ResponseWriter, r *http.Request) error {
	s, err := h.Get(r.Context(), api.PathValue(r, "id"))
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, show(s, ""))
}

func (h routes) update(w http.ResponseWriter, r *http.Request) error {
	draft, err := read[Draft](w, r)
	if err != nil {
		return err
	}
	s, err := h.Update(r.Context(), api.PathValue(r, "id"), draft)
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, show(s, ""))
}

func (h routes) delete(w http.ResponseWriter, r *http.Request) error {
	err := h.Delete(r.Context(), api.PathValue(r, "id"))
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (h routes) rotate(w http.ResponseWriter, r *http.Request) error {
	s, err := h.Rotate(r.Context(), api.PathValue(r, "id"))
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, show(s, s.Secret))
}

func (h routes) attempts(w http.ResponseWriter, r *http.Request) error {
	id := api.PathValue(r, "id")
	tasks, err := h.Tasks(r.Context(), id)
	if err != nil {
		return err
	}
	type attempt struct {
		MessageID  string    `json:"messageId"`
		ActivityID string    `json:"activityId,omitempty"`
		JobID      string    `json:"jobId,omitempty"`
		At         time.Time `json:"at"`
		DurationMs int64     `json:"durationMs"`
		Status     int       `json:"status,omitzero"`
		Error      string    `json:"error,omitempty"`
	}
	var all []attempt
	for job, t := range tasks {
		if job == id {
			job = ""
		}
		for _, a := range t.Recent {
			all = append(all, attempt{a.MessageID, a.ActivityID, job, a.At.Time(), a.Took.Milliseconds(), a.Status, a.Error})
		}
	}
	slices.SortFunc(all, func(a, b attempt) int { return b.At.Compare(a.At) })
	return api.WriteJSON(w, http.StatusOK, struct {
		Attempts  []attempt `json:"attempts"`
		Delivered int64     `json:"delivered"`
		Retrying  int       `json:"retrying"`
	}{all[:min(len(all), maxAttempts)], tasks[id].Delivered, len(tasks[id].Retries)})
}

func (h routes) replay(w http.ResponseWriter, r *http.Request) error {
	window, err := read[struct {
		From string `json:"from"`
		To   string `json:"to"`
	}](w, r)
	if err != nil {
		return err
	}
	from, err := time.Parse(time.RFC3339, window.From)
	if err != nil {
		return Refusal("from must be an RFC 3339 time")
	}
	to, err := time.Parse(time.RFC3339, window.To)
	if err != nil {
		return Refusal("to must be an RFC 3339 time")
	}
	id, err := h.Replay(r.Context(), api.PathValue(r, "id"), from, to)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/replays/"+id)
	return api.WriteJSON(w, http.StatusAccepted, map[string]string{"jobId": id})
}

// job is a replay job as callers see it.
type jobReply struct {
	JobID       string         `json:"jobId"`
	WebhookID   string         `json:"webhookId"`
	State       webhooks.State `json:"state"`
	Delivered   int64          `json:"delivered"`
	From        time.Time      `json:"from"`
	To          time.Time      `json:"to"`
	Reached     time.Time      `json:"reached"`
	Worker      string         `json:"worker,omitempty"`
	HeartbeatAt time.Time      `json:"heartbeatAt"`
	Error       string         `json:"error,omitempty"`
}

func showJob(id string, t webhooks.Task) jobReply {
	webhookID, _ := webhooks.WebhookOf(id)
	return jobReply{id, webhookID, t.State, t.Delivered, t.From.Time(), t.To.Time(), max(t.From, t.Through).Time(), t.Worker, t.Heartbeat.Time(), t.Failure}
}

func (h routes) job(w http.ResponseWriter, r *http.Request) error {
	id := api.PathValue(r, "id")
	t, err := h.Job(r.Context(), id)
	if err != nil {
		return err
	}
	return api.WriteJSON(w, http.StatusOK, showJob(id, t))
}

func (h routes) jobs(w http.ResponseWriter, r *http.Request) error {
	webhookID := api.PathValue(r, "id")
	tasks, err := h.Tasks(r.Context(), webhookID)
	if err != nil {
		return err
	}
	var all []jobReply
	for id, t := range tasks {
		if id != webhookID && t.State != webhooks.Proposed && t.State != webhooks.Withdrawn {
			all = append(all, showJob(id, t))
		}
	}
	slices.SortFunc(all, func(a, b jobReply) int {
		return cmp.Or(b.HeartbeatAt.Compare(a.HeartbeatAt), strings.Compare(a.JobID, b.JobID))
	})
	return api.WriteJSON(w, http.StatusOK, struct {
		Replays []jobReply `json:"replays"`
		Total   int        `json:"total"`
	}{all[:min(len(all), maxJobs)], len(all)})
}
