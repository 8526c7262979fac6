package web

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const repeatedSuffix = "..."

// Repeated declares a query parameter that may be given several times. Any other may be given once.
func Repeated(name string) string { return name + repeatedSuffix }

// queryRule says why a route refuses a query, or returns nil.
type queryRule func(url.Values) error

// onlyDeclared returns the rule of a route that has declared its parameters.
func onlyDeclared(declared []string) queryRule {
	repeatable := map[string]bool{}
	for _, declaration := range declared {
		name, repeated := strings.CutSuffix(declaration, repeatedSuffix)
		repeatable[name] = repeated
	}
	known := strings.Join(slices.Sorted(maps.Keys(repeatable)), ", ")
	if known == "" {
		known = "none"
	}
	return func(params url.Values) error {
		for name, values := range params {
			repeated, isKnown := repeatable[name]
			if !isKnown {
				return BadRequest("%.100q is not a query parameter of this route, which takes %s", name, known)
			}
			if len(values) > 1 && !repeated {
				return BadRequest("the query parameter %s is given %d times, but takes one value", name, len(values))
			}
		}
		return nil
	}
}

// check applies the rule to a request. The nil rule takes any query.
func (rule queryRule) check(r *http.Request) error {
	if rule == nil || r.URL.RawQuery == "" {
		return nil
	}
	params, err := Parameters(r)
	if err != nil {
		return err
	}
	return rule(params)
}

// Parameters is r.URL.Query without the silent dropping of what is malformed.
func Parameters(r *http.Request) (url.Values, error) {
	params, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, BadRequest("malformed query string: %v", err)
	}
	return params, nil
}

// CountParameter reads a number from 1 up, or returns 0 if it is not given.
func CountParameter(params url.Values, name string, most int) (int, error) {
	text := params.Get(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, BadRequest("%s must be from 1 to %d", name, most)
	}
	return n, nil
}

// BadRequest returns a problem with the status 400.
func BadRequest(format string, args ...any) error {
	return Problem{Status: http.StatusBadRequest, Detail: fmt.Sprintf(format, args...)}
}
