package similar

import (
	"encoding/binary"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
)

const sketchBits = 512

// Unit returns a vector scaled to length 1, or nil if it has no direction.
func Unit(vector []float64) []float64 {
	var largest, squares float64
	for _, x := range vector {
		largest = max(largest, math.Abs(x))
	}
	if largest == 0 {
		return nil
	}
	unit := slices.Clone(vector)
	for i := range unit {
		unit[i] /= largest // so that no square overflows
		squares += unit[i] * unit[i]
	}
	for i, length := 0, math.Sqrt(squares); i < len(unit); i++ {
		unit[i] /= length
	}
	return unit
}

// Cosine returns the cosine between a unit vector and another vector, or 0 if they cannot be compared.
func Cosine(unit, other []float64) float64 {
	if len(unit) != len(other) {
		return 0
	}
	var dot, squares float64
	for i, x := range other {
		dot, squares = dot+unit[i]*x, squares+x*x
	}
	if squares == 0 || math.IsInf(squares, 0) {
		return 0
	}
	return dot / math.Sqrt(squares)
}

// sketch turns a vector at random and keeps the signs. The share of bits in which two sketches differ estimates the
// angle between their vectors. The turn is three rounds of sign flips and a Hadamard transform, and is part of the
// stored format.
func sketch(vector []float64) string {
	unit := Unit(vector)
	if unit == nil {
		return ""
	}
	turned, random := make([]float64, max(sketchBits, 1<<bits.Len(uint(len(unit)-1)))), rand.NewPCG(1, 1)
	copy(turned, unit)
	for range 3 {
		for i := range turned {
			turned[i] *= float64(random.Uint64()&2) - 1
		}
		for span := 1; span < len(turned); span *= 2 {
			for start := 0; start < len(turned); start += 2 * span {
				for i := start; i < start+span; i++ {
					turned[i], turned[i+span] = turned[i]+turned[i+span], turned[i]-turned[i+span]
				}
			}
		}
	}
	signs := make([]byte, sketchBits/8)
	for i, x := range turned[:sketchBits] {
		if x > 0 {
			signs[i/8] |= 1 << (i % 8)
		}
	}
	return string(signs)
}

type sketchWords [sketchBits / 64]uint64

func wordsOf(sketch string) (words sketchWords) {
	for i := range len(sketch) / 8 {
		words[i] = binary.LittleEndian.Uint64([]byte(sketch[8*i:][:8]))
	}
	return words
}

func (s *sketchWords) agreement(other *sketchWords) int {
	same := sketchBits
	for i := range s {
		same -= bits.OnesCount64(s[i] ^ other[i])
	}
	return same
}
