// Package command is what a job's subcommands are written with: their flags for reaching a server, a client, and output.
package command

import (
	"context"
	"fmt"
	"io"
	"log/slog"
)

// Command is a subcommand of a job's program.
type Command struct {
	Name, Help string
	// Runner points to a struct whose fields are the command's flags and arguments, tagged for github.com/alecthomas/kong.
	Runner interface{ Run(p *Program) error }
}

// Program is what a command works with. Its context ends at an interrupt.
type Program struct {
	context.Context
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Log            *slog.Logger
}

// Printf writes to standard output.
func (p *Program) Printf(format string, args ...any) { _, _ = fmt.Fprintf(p.Stdout, format, args...) }
