package api

import (
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/freshetfeed/freshet/topology/app/web"
)

// readerParameter names the reader. A request whose reader is overlooked would skip that reader's blocks.
const readerParameter = "userId"

// PageParameters declares the query parameters of a [PageHandler]: userId, cursor, limit, and the feed's own.
func PageParameters(own ...string) []string {
	return slices.Concat(own, []string{readerParameter, "cursor", "limit"})
}

// readerSpeltRight is the rule of an extension's route that has declared no parameters, and so may read any. It refuses
// only those that differ from userId in letter case or punctuation, such as user_id.
func readerSpeltRight(params url.Values) error {
	for name := range params {
		letters := strings.Map(keepLetterOrDigit, name)
		if name != readerParameter && strings.EqualFold(letters, readerParameter) {
			return web.BadRequest("%.100q is not a query parameter of this route: the reader is named by %s", name, readerParameter)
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
