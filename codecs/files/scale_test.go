//go:build scale

package files_test

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/codecs/activitystreams"
	"github.com/freshetfeed/freshet/codecs/files"
)

// With -v it lists what becomes of every document.
func TestPublishedActivityStreams(t *testing.T) {
	require.NotEmpty(t, os.Getenv("FRESHET_DATASETS"), "FRESHET_DATASETS must name the folder that holds w3c-as2 and activitypub-lemmy")
	data := os.DirFS(os.Getenv("FRESHET_DATASETS"))
	// A document is imported if it gives an event and no bad row, and in part if it gives both.
	type counts struct{ Imported, InPart, Skipped, Refused, Events int }
	for folder, want := range map[string]counts{
		"w3c-as2/valid": {20, 4, 173, 15, 26}, "w3c-as2/fail": {0, 2, 6, 12, 2}, "activitypub-lemmy": {68, 0, 56, 0, 73},
	} {
		var got counts
		require.NoError(t, fs.WalkDir(data, folder, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".json" {
				return err
			}
			text, err := fs.ReadFile(data, name)
			events, skipped, bad := 0, 0, 0
			for e, err := range files.Read(strings.NewReader(string(text)), files.Options{}) {
				if err == nil {
					events++
					t.Logf("%s: %s", name, e.AppendJSON(nil))
					continue
				}
				t.Logf("%s: %v", name, err)
				if errors.As(err, new(activitystreams.Skipped)) {
					skipped++
				} else if !errors.As(err, new(files.Warning)) {
					bad++
				}
			}
			switch got.Events += events; {
			case events > 0 && bad > 0:
				got.InPart++
			case events > 0:
				got.Imported++
			case bad > 0:
				got.Refused++
			case skipped > 0:
				got.Skipped++
			}
			return err
		}))
		assert.Equal(t, want, got, folder)
	}
}
