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
	"github.com/freshetfeed/freshet/views/api"
)

// Settings are the flags that can be changed at run time, by name.
type Settings struct {
	// Overrides are the values that were set, and replace the flags of every instance.
	Overrides map[string]string `json:"overrides"`
	// InForce are this instance's values now, which are tighter while fan-out lags.
	InForce map[string]string `json:"inForce"`
}

func (o Options) push() push.Settings {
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

func (s *Server) pushSettings() push.Settings {
	if settings, err := overridden(s.options.push(), s.board.Settings()); err == nil {
		return settings
	}
	return s.options.push() // A later release has set them. No feed depends on them.
}

func (s *Server) settings() Settings {
	now := s.live.Load().config.Push.InForce()
	inForce := map[string]string{windowFlag: now.Window.String()}
	for flag, number := range numbersOf(&now) {
		inForce[flag] = strconv.Itoa(*number)
	}
	return Settings{s.board.Settings(), inForce}
}

// changeSettings takes an object of flags and their values. null gives a flag back.
func (s *Server) changeSettings(r *http.Request, _ url.Values) (Settings, error) {
	given, err := api.ReadJSON[map[string]jsontext.Value](r)
	if err != nil {
		return Settings{}, err
	}
	values := map[string]string{}
	for flag, value := range given {
		if values[flag] = strings.Trim(string(value), `"`); value.Kind() == 'n' {
			values[flag] = ""
		}
	}
	if _, err := overridden(s.options.push(), values); err != nil {
		return Settings{}, badRequest("%v", err)
	}
	for flag, value := range values {
		if err := s.board.Set(r.Context(), flag, value); err != nil {
			return Settings{}, err
		}
	}
	err = s.refreshAll(r.Context())
	return s.settings(), err
}
