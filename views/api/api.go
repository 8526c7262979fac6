// Package api is the thin HTTP layer over package views and the inbox, and what a feature of the feed is given. It imports no
// feature.
package api

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/processors"
	"github.com/freshetfeed/freshet/topology"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/views"
)

// Feature is one part of the feed's server, built in or a program's own. See [app.FeatureOf] for its fields.
type Feature = app.FeatureOf[*API]

// API is one generation of the feed, as one feature sees it. Its Host is the running topology, and its Handle, HandlePublic
// and [API.HandleRead] add routes.
type API struct {
	*app.Generation
	*Feed
}

// Feed is what the features of one generation share.
type Feed struct {
	// Feeds answers reads and has the visibility check. It is nil during a feature's Prepare.
	Feeds *views.Feeds
	// Stores has Redis and the search index.
	Stores processors.Config
	Gate   *Gate
	// Region is set if there are two.
	Region *Region

	clock receiptClock
}

// Region is what features know of the region that they run in.
type Region struct {
	Name string
	// CatchUp returns once all that the peer has mirrored so far is in this region's own topics. It returns the copy of the
	// peer's delivery log too.
	CatchUp func(ctx context.Context) (topology.Host, *topology.Stream[codecs.Event], error)
}

var feedSlot app.Slot[*Feed]

// Attach makes a generation that of a feed. The first feature calls it.
func Attach(g *app.Generation, feed *Feed) *API {
	feedSlot.Set(g, feed)
	return Of(g)
}

// Of returns a generation with its feed.
func Of(g *app.Generation) *API { return &API{g, feedSlot.Get(g)} }

// Adapt returns a feature of the feed as one of its job. A route that the feature's Routes adds without declaring any query
// parameter takes any but a misspelt userId.
func Adapt(feature Feature) app.Feature {
	if routes := feature.Routes; routes != nil {
		feature.Routes = func(a *API) error { return a.addLeniently(routes) }
	}
	return app.Adapt(feature, Of)
}

func (a *API) addLeniently(addRoutes func(*API) error) error {
	a.Undeclared = readerSpeltRight
	return addRoutes(a)
}

// AddRoutes adds the routes of events, timelines, profiles and posts.
func (a *API) AddRoutes() {
	a.HandleRead("/feed/timeline", a.timeline, PageParameters("since")...)
	a.HandleRead("/feed/profile", a.profile, PageParameters("actorId")...)
	a.addPostRoutes()
	a.Handle(http.MethodGet, "/admin/export", a.export, "actorId")
	a.Add(Route{Method: http.MethodPost, Path: "/events", Access: Ingest, Parameters: []string{"wait", "lane"}}, a.postEvents)
}

// HandleRead adds a GET that the read key and end users' tokens may call too. The handler must show only what the request's
// [Reader] may see. The route takes userId whether or not params has it.
func (a *API) HandleRead(path string, handler Handler, params ...string) {
	takesAny := len(params) == 0 && a.Undeclared != nil
	if !takesAny && !slices.Contains(params, readerParameter) && !slices.Contains(params, Repeated(readerParameter)) {
		params = append(slices.Clip(params), readerParameter)
	}
	a.Add(Route{Method: http.MethodGet, Path: path, Access: Read, Parameters: params}, a.WhenReady(handler))
}

// RecallSource is a way of finding posts to recommend. Package recommend has the type that implements it.
type RecallSource interface {
	AddTo(a *API) error
}

// AddRecallSource gives recommendations one more way of finding posts. Call it from an extension's Routes.
func (a *API) AddRecallSource(source RecallSource) error { return source.AddTo(a) }

// StatusOf returns the HTTP status of an error of package views, or 0.
func StatusOf(err error) int {
	switch {
	case errors.As(err, new(views.BadQuery)):
		return http.StatusBadRequest
	case errors.Is(err, views.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, views.ErrCursorExpired):
		return http.StatusGone
	}
	return 0
}
