// Package run hosts the tasks of a graph. A [Runtime] runs them on Kafka: it owns the members of the consumer groups, their
// sessions, the commits, the waiting for groups, and the handover between generations. A [Driver] runs them in memory.
//
// To follow a record, read member.go, session.go, worker.go and commit.go, in that order.
package run
