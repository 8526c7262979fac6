package app

import (
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheVersionIsFreshetsInAnyProgram(t *testing.T) {
	program := debug.Module{Path: "example.org/myfeed", Version: "v3.0.0"}
	other := &debug.Module{Path: "example.org/other", Version: "v9.0.0"}
	released := debug.Module{Path: modulePath, Version: "v1.2.3"}
	replaced := debug.Module{Path: modulePath, Version: "v1.2.3", Replace: &debug.Module{Path: "../freshet"}}
	for want, build := range map[string]*debug.BuildInfo{
		"freshet v1.2.3":  {Main: released, Deps: []*debug.Module{other}},
		"freshet (devel)": nil,
		"freshet v1.2.3 in example.org/myfeed v3.0.0":  {Main: program, Deps: []*debug.Module{other, &released}},
		"freshet (devel) in example.org/myfeed v3.0.0": {Main: program, Deps: []*debug.Module{&replaced}},
	} {
		got, _, _ := strings.Cut(version(build), ",")
		require.Equal(t, want, got)
	}
}
