package api

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// readerParameter names the reader. A request whose reader is overlooked would skip that reader's blocks.
const readerParameter = "userId"

const repeatedSuffix = "..."

// Repeated declares a query parameter that may be given several times. Any other may be given once.
func Repeated(name string) string { return name + repeatedSuffix }

// PageParameters declares the query parameters of a [PageHandler]: userId, cursor, limit, and the feed's own.
func PageParameters(own ...string) []string {
	return slices.Concat(own, []string{readerParameter, "cursor", "limit"})
}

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
				return badRequest("%.100q is not a query parameter of this route, which takes %s", name, known)
			}
			if len(values) > 1 && !repeated {
				return badRequest("the query parameter %s is given %d times, but takes one value", name, len(values))
			}
		}
		return nil
	}
}

// readerSpeltRight is the rule of an extension's route that has declared no parameters, and so may read any. It refuses
// only those that differ from userId in letter case or punctuation, such as user_id.
func readerSpeltRight(params url.Values) error {
	for name := range params {
		letters := strings.Map(keepLetterOrDigit, name)
		if name != readerParameter && strings.EqualFold(letters, readerParameter) {
			return badRequest("%.100q is not a query parameter of this route: the reader is named by %s", name, readerParameter)
		}
	}
	return nil
}

func keepLetterOrDigit(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return r
	}
	return -1
}

// check applies the rule to a request. The nil rule takes any query.
func (rule queryRule) check(r *http.Request) error {
	if rule == nil || r.URL.RawQuery == "" {
		return nil
	}
	params, err := parameters(r)
	if err != nil {
		return err
	}
	return rule(params)
}

// parameters is r.URL.Query without the silent dropping of what is malformed.
func parameters(r *http.Request) (url.Values, error) {
	params, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, badRequest("malformed query string: %v", err)
	}
	return params, nil
}

// countParameter reads a number from 1 up, or returns 0 if it is not given.
func countParameter(params url.Values, name string, most int) (int, error) {
	text := params.Get(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, badRequest("%s must be from 1 to %d", name, most)
	}
	return n, nil
}

func badRequest(format string, args ...any) error {
	return Problem{Status: http.StatusBadRequest, Detail: fmt.Sprintf(format, args...)}
}
