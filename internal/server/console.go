package server

import (
	"context"

	"github.com/freshetfeed/freshet/internal/console"
)

func consoleFeature() feature {
	return feature{open: func(_ context.Context, s *stack) error {
		console.Add(s.API)
		return nil
	}}
}
