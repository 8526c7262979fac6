package control

import (
	"context"
	"fmt"
)

const upgradedKey = "upgraded/"

// NeedsUpgrade reports whether a generation may have been derived in an earlier format. The fact that asked for a generation
// names the format that it began in.
func (b *Board) NeedsUpgrade(generation int) bool {
	return b.firstFact(generation).Value != b.Format && b.all()[fmt.Sprint(upgradedKey, generation)].Value != b.Format
}

// Upgraded notes that a generation is in the present format.
func (b *Board) Upgraded(ctx context.Context, generation int) error {
	return b.state(ctx, fmt.Sprint(upgradedKey, generation), Fact{Value: b.Format})
}
