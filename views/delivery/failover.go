package delivery

import (
	"net/http"

	"github.com/freshetfeed/freshet/views/api"
)

// failover names some webhooks. The answer to one request is the body of the one that undoes it.
type failover struct {
	WebhookIDs []string `json:"webhookIds"`
}

// addFailover adds the route that makes this region the home of webhooks.
func addFailover(a *api.API, c *Courier) {
	a.Handle(http.MethodPost, "/admin/region/failover", func(w http.ResponseWriter, r *http.Request) error {
		request, err := read[struct {
			All        bool     `json:"all"`
			WebhookIDs []string `json:"webhookIds"`
		}](w, r)
		if err == nil && request.All == (request.WebhookIDs != nil) {
			err = Refusal(`give either webhookIds or "all": true`)
		}
		var moved failover
		if err == nil {
			moved.WebhookIDs, err = c.TakeOver(r.Context(), request.WebhookIDs)
		}
		if err != nil {
			return problem(err)
		}
		return api.WriteJSON(w, http.StatusOK, moved)
	})
}
