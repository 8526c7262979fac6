package metrics

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/freshetfeed/freshet/topology/app/web"
)

// Requests returns an observer for a router that has all its routes. Every series exists from the start, since Prometheus
// sees no increase in one that begins at 1.
func (m *Metrics) Requests(routes []web.Route) func(web.Finished) {
	type key struct{ method, path string }
	type series struct {
		seconds prometheus.Observer
		classes [4]prometheus.Counter // 2xx to 5xx
	}
	byRoute := map[key]*series{}
	for _, route := range append([]web.Route{{}}, routes...) { // The first is for requests that match none.
		s := &series{seconds: m.answers.WithLabelValues(route.Method, route.Path, string(route.Access))}
		for i := range s.classes {
			s.classes[i] = m.requests.WithLabelValues(route.Method, route.Path, string(route.Access), fmt.Sprint(i+2, "xx"))
		}
		byRoute[key{route.Method, route.Path}] = s
	}
	return func(f web.Finished) {
		s := byRoute[key{f.Method, f.Path}]
		if s == nil {
			s = byRoute[key{}]
		}
		s.seconds.Observe(f.Took.Seconds())
		s.classes[min(max(f.Status/100, 2), 5)-2].Inc()
	}
}
