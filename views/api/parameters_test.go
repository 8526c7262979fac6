package api

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// extended returns an API with an extension whose routes answer with the query that they get.
func extended(t *testing.T) *API {
	a := gated(t, Policy{Tokens: TokenPolicy{Secret: secret}})
	echo := func(w http.ResponseWriter, r *http.Request) error {
		_, err := io.WriteString(w, r.URL.RawQuery)
		return err
	}
	a.Handle(http.MethodGet, "/built-in", echo)
	require.NoError(t, a.addLeniently(func(app *API) error {
		app.HandleRead("/declared", echo, "order", Repeated("tag"))
		app.HandleRead("/undeclared", echo)
		app.HandlePublic(http.MethodGet, "/open", echo, "order")
		return nil
	}))
	return a
}

func TestARouteTakesOnlyTheParametersThatItDeclares(t *testing.T) {
	a := extended(t)
	for _, query := range []string{"", "order=new", "tag=a&tag=b&order=&userId=otter", "%6Frder=new&"} {
		require.Equal(t, query, expect(t, a, http.StatusOK, "/declared?"+query, "service").Body.String())
	}
	for path, cause := range map[string]string{
		"/declared?user_id=otter":          `\"user_id\" is not a query parameter of this route, which takes order, tag, userId`,
		"/declared?Order=new":              `\"Order\" is not`,
		"/declared?tag...=a":               `\"tag...\" is not`,
		"/declared?=a":                     `\"\" is not`,
		"/declared?order=new&order=new":    "order is given 2 times, but takes one value",
		"/declared?userId=&user%49d=heron": "userId is given 2 times",
		"/declared?order=new;userId=otter": "malformed query string",
		"/open?userId=otter":               "which takes order",
		"/built-in?order=new":              "which takes none",
	} {
		require.Contains(t, expect(t, a, http.StatusBadRequest, path, "service").Body.String(), cause)
	}
	expect(t, a, http.StatusUnauthorized, "/declared?user_id=otter", "")
	expect(t, a, http.StatusNotFound, "/nothing?user_id=otter", "service")
	require.Equal(t, "order=new&userId=otter", expect(t, a, http.StatusOK, "/declared?order=new", hs256(nil)).Body.String())
}

func TestAnUndeclaredRouteRefusesOnlyAMisspeltReader(t *testing.T) {
	a := extended(t)
	for _, query := range []string{"userId=otter&a=1&a=2", "user=otter&userIds=otter&userId2=heron"} {
		require.Equal(t, query, expect(t, a, http.StatusOK, "/undeclared?"+query, "read").Body.String())
	}
	for _, name := range []string{"userid", "userID", "UserId", "user_id", "user-id", "user.id", "userId%5B%5D", "+userId"} {
		require.Contains(t, expect(t, a, http.StatusBadRequest, "/undeclared?"+name+"=otter", "read").Body.String(), "the reader is named by userId")
	}
	expect(t, a, http.StatusBadRequest, "/undeclared?userId=100%", "read")
	expect(t, a, http.StatusForbidden, "/undeclared?userId=&userId=heron", hs256(nil))
}
