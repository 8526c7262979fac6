package app

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/stretchr/testify/require"
)

func TestTheLogTakesAFormatAndALevel(t *testing.T) {
	logged := func(args ...string) (string, error) {
		var flags commands
		var out strings.Builder
		_, err := kong.Must(&flags, Job{Name: "test"}.variables()).Parse(append([]string{"serve"}, args...))
		log := flags.logger(&out)
		log.Debug("detail")
		log.Info("news", "n", 1)
		return out.String(), err
	}
	for flags, want := range map[string]string{
		"": `^time=\S+ level=INFO msg=news n=1\n$`, "--log-level warn": `^$`, "--log-level debug": `msg=detail`,
		"--log-format json": `^\{"time":"[^"]+","level":"INFO","msg":"news","n":1\}\n$`,
	} {
		text, err := logged(strings.Fields(flags)...)
		require.NoError(t, err)
		require.Regexp(t, want, text)
	}
	for _, flag := range []string{"--log-format", "--log-level"} {
		_, err := logged(flag, "loud")
		require.ErrorContains(t, err, flag)
	}
}
