// Package faults owns the tests that break a running system on purpose: real processes on real services, under load,
// held to the feed model. docs/faults.md has the commands.
package faults
