package main_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVersion(t *testing.T) {
	in := install(t)
	in.env = append(in.env, "FRESHET_VERSION=1.2.3") // A deployment may well set this for its own use.
	output, succeeded := in.run(nil, "--version")
	require.True(t, succeeded, output)
	require.Regexp(t, `^freshet (v\d\S+|\(devel\)), `, output)
	require.Contains(t, output, runtime.Version())

	output, succeeded = in.run(nil, "serve", "--help")
	require.True(t, succeeded, output)
	require.Contains(t, output, "--data-dir")
	require.NotContains(t, output, "FRESHET_VERSION")
}
