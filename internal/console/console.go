// Package console is the operator's web page. Its files hold no data: the page asks the API, with the service key.
package console

import (
	"bytes"
	"cmp"
	"embed"
	"net/http"
	"time"

	"github.com/freshetfeed/freshet/views/api"
)

// Path is where the page is.
const Path = "/console/"

// policy lets the page reach only its own origin, and has the browser refuse to parse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed static
var files embed.FS

// Add adds the routes.
func Add(a *api.API) {
	a.HandleStatic("/", redirect)
	a.HandleStatic("/console", redirect)
	a.HandleStatic(Path+"{file:.*}", serve)
}

// redirect is relative, like every address in the page, so that a proxy may add a prefix.
func redirect(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Location", "."+Path)
	w.WriteHeader(http.StatusFound)
	return nil
}

func serve(w http.ResponseWriter, r *http.Request) error {
	name := cmp.Or(api.PathValue(r, "file"), "index.html")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		return api.Problem{Status: http.StatusNotFound, Detail: "the console has no such file"}
	}
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
