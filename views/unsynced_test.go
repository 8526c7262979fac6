package views

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The view may have a post before Redis has its push, and a sync that is under way may have passed it by.
func TestAPostIsCoveredOnlyByASyncThatBeganAfterIt(t *testing.T) {
	n, reader := new(unsyncedPosts), &readerCard{hash: 1 << 3, ties: []uint64{2<<3 | follows}}
	running := n.begun.Add(1)
	n.needNextSync(n.slot(3 << 3))
	require.True(t, n.coveredBy(running, reader), "a stranger has posted")
	n.needNextSync(n.slot(2 << 3))
	raise(&n.ended, running)
	require.False(t, n.coveredBy(running, reader))
	require.True(t, n.pending())
	require.True(t, n.coveredBy(n.begun.Add(1), reader))
	require.False(t, n.coveredBy(n.begun.Load(), &readerCard{}), "the card does not list its ties")
}
