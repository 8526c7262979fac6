// Package console is the operator's web page. Its files hold no data: the page asks the API, with the service key.
package console

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/topology/app/web"
)

// Path is where the page is.
const Path = "/console/"

// policy lets the page reach only its own origin, and has the browser refuse to parse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed static
var files embed.FS

// Panel is a page that a feature adds.
type Panel struct {
	Name, Title string
	Files       fs.FS
}

// Add adds the routes of a console with its own panels and some more.
func Add(router *web.Router, panels []Panel) {
	own, _ := fs.Sub(files, "static") // The name is valid.
	folders := []fs.FS{own}
	for _, panel := range panels {
		folders = append(folders, panel.Files)
	}
	list := listPanels(panels)
	router.HandleStatic("/", redirect)
	router.HandleStatic("/console", redirect)
	router.HandleStatic(Path+"{file:.*}", func(w http.ResponseWriter, r *http.Request) error {
		name := cmp.Or(web.PathValue(r, "file"), "index.html")
		if name == "added-panels.js" {
			return send(w, r, name, list)
		}
		for _, folder := range folders {
			if content, err := fs.ReadFile(folder, name); err == nil {
				return send(w, r, name, content)
			}
		}
		return web.Problem{Status: http.StatusNotFound, Detail: "the console has no such file"}
	})
}

// listPanels returns the module from which main.js learns of the added panels.
func listPanels(panels []Panel) []byte {
	var imports, entries []byte
	for i, panel := range panels {
		title, _ := json.Marshal(panel.Title, jsontext.AllowInvalidUTF8(true))
		imports = fmt.Appendf(imports, "import { %s as panel%d } from './%[1]s.js';\n", panel.Name, i)
		entries = fmt.Appendf(entries, "  ['%s', [%s, panel%d]],\n", panel.Name, title, i)
	}
	return fmt.Appendf(imports, "export const added = [\n%s];\n", entries)
}

// redirect is relative, like every address in the page, so that a proxy may add a prefix.
func redirect(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Location", "."+Path)
	w.WriteHeader(http.StatusFound)
	return nil
}

func send(w http.ResponseWriter, r *http.Request, name string, content []byte) error {
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
