package webhooks

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAChangeCrossesOnceEvenIfItsRegionHasBeenRenamed(t *testing.T) {
	for _, key := range []string{"status/w", "status/w/eu"} {
		adopted := Adopt("eu2", "us", key, Subscription{ID: "w"})
		require.Len(t, adopted, 1)
		require.Empty(t, Adopt("us", "eu2", adopted[0].Key, adopted[0].Value), key)
	}
}
