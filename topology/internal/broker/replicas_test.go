package broker

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNewReplicasGoToOtherRacksFirst(t *testing.T) {
	racks := map[int32]string{1: "a", 2: "a", 3: "b", 4: "b", 5: "c"}
	require.Equal(t, []int32{1, 3, 5}, place([]int32{1}, 3, racks, 0))
	require.Equal(t, []int32{1, 4, 5}, place([]int32{1}, 3, racks, 3))
	require.Equal(t, []int32{2, 3, 1}, place([]int32{2}, 3, map[int32]string{1: "", 2: "", 3: ""}, 2))
}
