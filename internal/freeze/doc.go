// Package freeze pauses and resumes processes for tests and benchmarks, and compiles on systems that cannot.
package freeze
