package freshet_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/freshetfeed/freshet/"

// dependencies returns all that a package links, with this module's packages named by their folders.
func dependencies(t *testing.T, pattern string) []string {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", pattern).Output()
	require.NoError(t, err)
	return strings.Fields(strings.ReplaceAll(string(output), module, "./"))
}

func TestImportsKeepTheirDirection(t *testing.T) {
	const features = `\./(views/(rank|textsearch|recommend|delivery)|processors/(hot|reco|webhooks)|internal/(region|server|cli|repair))$`
	for pattern, forbidden := range map[string]string{
		"./topology":         `^\./(topology/app|codecs|processors|views|stores|internal)|prometheus|kong|kfake`,
		"./topology/app/...": `^\./(codecs|processors|views|stores|internal/(server|cli))|redis|bleve|elastic`,
		"./examples/revenue": `^\./(codecs|processors|views|stores)|redis|bleve|elastic`,
		"./codecs/...":       `^\./(topology/app|processors|views|stores)`,
		"./stores/...":       `^\./(processors|views)`,
		"./processors/...":   `^\./views`,
		"./views":            features + `|^\./views/api$`,
		"./views/api":        features,
	} {
		for _, dependency := range dependencies(t, pattern) {
			require.NotRegexp(t, forbidden, dependency, "%s must not link it", pattern)
		}
	}
}

func TestNoInternalTypeStandsInAPublicSignature(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "internal" || entry.Name() == "testdata"):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err == nil {
			checked++
			require.Empty(t, internalTypesShown(file), path)
		}
		return err
	})
	require.NoError(t, err)
	require.Greater(t, checked, 100)
}

// internalTypesShown returns the names from internal packages in the types of what a file exports.
func internalTypesShown(file *ast.File) (shown []string) {
	internal := map[string]bool{}
	for _, spec := range file.Imports {
		if path := strings.Trim(spec.Path.Value, `"`); strings.Contains(path, "/internal/") {
			internal[filepath.Base(path)] = true
		}
	}
	ast.FileExports(file)
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			node.Body = nil
			return node.Recv == nil || ast.IsExported(strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*"))
		case *ast.ValueSpec:
			node.Values = nil
		case *ast.SelectorExpr:
			if internal[types.ExprString(node.X)] {
				shown = append(shown, types.ExprString(node))
			}
		}
		return true
	})
	return shown
}
