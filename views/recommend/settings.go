package recommend

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Weights holds weights by the name of a term of the score or of a source.
type Weights map[string]float64

// The terms of the score.
const personal, fresh, quality, safety = "personal", "freshness", "quality", "safety"

var terms = Weights{personal: 1, fresh: 0.2, quality: 0.05, safety: 1}

func (w Weights) of(name string, otherwise float64) float64 {
	if weight, given := w[name]; given {
		return weight
	}
	return otherwise
}

// Variant is one arm of an experiment.
type Variant struct {
	Name string `json:"name"`
	// Share is its part of the readers, relative to the other variants' shares.
	Share float64 `json:"share"`
	// Weights replace those of the settings.
	Weights Weights `json:"weights"`
}

// Settings say how posts are ranked. The zero value is the defaults.
type Settings struct {
	// Weights replace the default ones.
	Weights Weights
	// Variants split the readers. Without any, all are in one named "default".
	Variants []Variant
}

const (
	customPrefix = "x-"
	nameRule     = "use up to 64 letters, digits, dots, - and _"
	weightRule   = "from 0 to 1000"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

func validWeight(w float64) bool { return w >= 0 && w <= 1000 }

// Check says what is wrong with the settings.
func (s Settings) Check() error {
	problems, names, total := []error{s.Weights.check()}, map[string]bool{}, 0.0
	for _, v := range s.Variants {
		switch {
		case !validName.MatchString(v.Name):
			problems = append(problems, fmt.Errorf("%q cannot name a variant: %s", v.Name, nameRule))
		case names[v.Name]:
			problems = append(problems, fmt.Errorf("there are two variants named %s", v.Name))
		case !validWeight(v.Share):
			problems = append(problems, fmt.Errorf("the share of variant %s must be %s", v.Name, weightRule))
		}
		problems, names[v.Name], total = append(problems, v.Weights.check()), true, total+v.Share
	}
	if len(s.Variants) > 0 && total == 0 {
		problems = append(problems, errors.New("some variant needs a share above 0"))
	}
	return errors.Join(problems...)
}

func (w Weights) check() error {
	known := slices.Sorted(maps.Keys(terms))
	for _, source := range slices.Concat(standard, fillers) {
		known = append(known, source.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(w)) {
		if !slices.Contains(known, name) && !strings.HasPrefix(name, customPrefix) {
			return fmt.Errorf("there is no weight named %q: use %s, or an extension's that begins with %s", name, strings.Join(known, ", "), customPrefix)
		} else if !validWeight(w[name]) {
			return fmt.Errorf("the weight %s must be %s", name, weightRule)
		}
	}
	return nil
}

// resolved returns the variants with shares that add up to 1, and with the weights that they inherit.
func (s Settings) resolved() []Variant {
	variants, total := slices.Clone(s.Variants), 0.0
	if len(variants) == 0 {
		variants = []Variant{{Name: "default", Share: 1}}
	}
	for _, v := range variants {
		total += v.Share
	}
	for i, v := range variants {
		weights := maps.Clone(terms)
		maps.Copy(weights, s.Weights)
		maps.Copy(weights, v.Weights)
		variants[i] = Variant{v.Name, v.Share / total, weights}
	}
	return variants
}
