package control

import (
	"context"
	"fmt"
)

// Format is the version of what a generation derives. A generation's own fact names the format that it began in, and
// names none for format 1.
const Format = "2"

const upgradedKey = "upgraded/"

// NeedsUpgrade reports whether a generation may have been derived in an earlier format.
func (b *Board) NeedsUpgrade(generation int) bool {
	return b.firstFact(generation).Value != Format && b.all()[fmt.Sprint(upgradedKey, generation)].Value != Format
}

// Upgraded notes that a generation is in the present format.
func (b *Board) Upgraded(ctx context.Context, generation int) error {
	return b.state(ctx, fmt.Sprint(upgradedKey, generation), Fact{Value: Format})
}
