// Command revenue is a whole streaming job, with no feed in it. It reads the existing topic orders, and serves what each
// customer has spent.
package main

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/web"
)

// Order is the JSON of a record of the topic. The record's key is the customer.
type Order struct {
	Cents    int64  `json:"cents"`
	Currency string `json:"currency"`
}

var (
	orders  = topology.NewStream("orders", topology.JSON[Order](), topology.Topic("orders"), topology.Foreign())
	revenue = topology.NewTable("revenue", topology.Int64)
	lookups = prometheus.NewCounter(prometheus.CounterOpts{Name: "revenue_lookups_total", Help: "Customers that were looked up."})
)

// flags are added to those of serve.
type flags struct {
	Rates map[string]int64 `mapsep:"," default:"EUR=100" help:"The worth of 100 cents of each currency, in euro cents."`
}

func (f *flags) Check() error {
	for currency, rate := range f.Rates {
		if rate <= 0 {
			return fmt.Errorf("--rates: the rate of %s must be above 0", currency)
		}
	}
	return nil
}

// add takes effect exactly once for each order, through crashes and rebalances.
func (f *flags) add(ctx *topology.Context, customer string, order Order) error {
	rate, known := f.Rates[order.Currency]
	if !known {
		return topology.Permanent(fmt.Errorf("there is no rate for %q", order.Currency))
	}
	revenue.Set(ctx, customer, revenue.Get(ctx, customer)+order.Cents*rate/100)
	return nil
}

func routes(g *app.Generation) error {
	view, err := revenue.View(g.Host)
	if err != nil {
		return err
	}
	g.Handle(http.MethodGet, "/revenue/{customer}", func(w http.ResponseWriter, r *http.Request) error {
		lookups.Inc()
		cents, err := view.Get(web.PathValue(r, "customer"))
		if err != nil {
			return err
		}
		return web.WriteJSON(w, http.StatusOK, cents)
	})
	g.Handle(http.MethodPost, "/orders/{customer}", func(w http.ResponseWriter, r *http.Request) error {
		order, err := web.ReadJSON[Order](r)
		if err != nil {
			return err
		}
		err = orders.Publish(r.Context(), g.Host, topology.Record[Order]{Key: web.PathValue(r, "customer"), Value: order})
		if err != nil {
			return err
		}
		return web.WriteStatus(w, "accepted")
	})
	return nil
}

func main() {
	f := new(flags)
	app.Main(app.Job{Name: "revenue", Features: []app.Feature{{
		Parts: []topology.Part{
			topology.Processor("revenue", topology.Input(orders, f.add), topology.Persist(revenue)),
			topology.Serve(revenue),
		},
		Routes:    routes,
		Essential: true,
		Flags:     f,
		Metrics:   []prometheus.Collector{lookups},
	}}})
}
