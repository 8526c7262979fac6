package server

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/processors/push"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/web"
)

func (o *Flags) push() push.Settings {
	return push.Settings{Limit: o.PushLimit, Window: o.ActiveWindow, Rate: o.PushRate, PullPercent: o.PullPercent}
}

func numbersOf(s *push.Settings) map[string]*int {
	return map[string]*int{"push-limit": &s.Limit, "push-rate": &s.Rate, "pull-percent": &s.PullPercent}
}

const windowFlag = "active-window"

// overridden returns some settings with values in place of flags. An empty value leaves its flag.
func overridden(s push.Settings, values map[string]string) (_ push.Settings, err error) {
	for flag, value := range values {
		switch number := numbersOf(&s)[flag]; {
		case number == nil && flag != windowFlag:
			return s, fmt.Errorf("%q is not one of push-limit, active-window, push-rate and pull-percent", flag)
		case value == "":
		case number != nil:
			*number, err = strconv.Atoi(value)
		default:
			s.Window, err = time.ParseDuration(value)
		}
		if err != nil {
			return s, fmt.Errorf("%s: %w", flag, err)
		}
	}
	return s, s.Check()
}

func (c *core) pushSettings() push.Settings {
	if settings, err := overridden(c.push(), c.in.Board.Settings()); err == nil {
		return settings
	}
	return c.push() // A later release has set them. No feed depends on them.
}

// spellSettings returns each setting under the name of its flag.
func spellSettings(settings push.Settings) map[string]string {
	values := map[string]string{windowFlag: settings.Window.String()}
	for flag, number := range numbersOf(&settings) {
		values[flag] = strconv.Itoa(*number)
	}
	return values
}

// changeSettings takes an object of flags and their values. null gives a flag back.
func (c *core) changeSettings(r *http.Request, _ url.Values) (app.Settings, error) {
	given, err := web.ReadJSON[map[string]jsontext.Value](r)
	if err != nil {
		return app.Settings{}, err
	}
	values := map[string]string{}
	for flag, value := range given {
		if values[flag] = strings.Trim(string(value), `"`); value.Kind() == 'n' {
			values[flag] = ""
		}
	}
	if _, err := overridden(c.push(), values); err != nil {
		return app.Settings{}, web.BadRequest("%v", err)
	}
	for flag, value := range values {
		if err := c.in.Board.Set(r.Context(), flag, value); err != nil {
			return app.Settings{}, err
		}
	}
	err = c.in.Refresh(r.Context())
	return c.in.Settings(), err
}
