//go:build !unix

package freeze

import (
	"errors"
	"fmt"
	"os"
)

// Pause fails, since this system has no signal that stops a process.
func Pause(*os.Process) error { return fmt.Errorf("pause a process: %w", errors.ErrUnsupported) }

// Resume fails as [Pause] does.
func Resume(*os.Process) error { return fmt.Errorf("resume a process: %w", errors.ErrUnsupported) }
