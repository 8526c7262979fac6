package app

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

const modulePath = "github.com/freshetfeed/freshet"

// version describes a build. In a clone, go build takes the module's version from its tag or commit, and adds +dirty if
// files have changed. In a program with extensions, Freshet is a dependency, and the program's own version follows.
func version(build *debug.BuildInfo) string {
	platform := fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if build == nil {
		build = new(debug.BuildInfo)
	}
	for _, module := range build.Deps {
		if module.Path == modulePath {
			return fmt.Sprintf("freshet %s in %s %s, %s", moduleVersion(module), build.Main.Path, moduleVersion(&build.Main), platform)
		}
	}
	return fmt.Sprintf("freshet %s, %s", moduleVersion(&build.Main), platform)
}

// moduleVersion is (devel), as Go spells it, for a module that was built from a folder with no version control.
func moduleVersion(module *debug.Module) string {
	if module.Replace != nil {
		module = module.Replace
	}
	return cmp.Or(module.Version, "(devel)")
}
