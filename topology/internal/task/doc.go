// Package task runs one group's handlers for one partition. It owns their state, timers, watermarks and dead letters, and
// gathers their effects in epochs for somebody else to commit. It deals in bytes, never talks to Kafka and never sleeps.
package task
