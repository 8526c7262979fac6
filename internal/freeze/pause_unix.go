//go:build unix

package freeze

import (
	"os"
	"syscall"
)

// Pause stops a process until [Resume] is called.
func Pause(p *os.Process) error { return p.Signal(syscall.SIGSTOP) }

// Resume lets a paused process go on.
func Resume(p *os.Process) error { return p.Signal(syscall.SIGCONT) }
