package topology

import (
	"errors"

	"github.com/freshetfeed/freshet/topology/internal/run"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// Permanent marks an error as the record's own fault: trying again cannot help, so the record goes to [DeadLetters].
func Permanent(err error) error { return task.Permanent(err) }

// IsPermanent reports whether an error was marked with [Permanent].
func IsPermanent(err error) bool { return task.IsPermanent(err) }

// ItemErrors is how a sink says that only some records of a batch failed, by their index. Those with a [Permanent]
// error are dead-lettered, the other failures are tried again, and the rest are done.
type ItemErrors map[int]error

func (e ItemErrors) Error() string { return task.DescribeFailures(e) }

// ErrNotReady is returned by a view that has not yet been restored.
var ErrNotReady = errors.New("the table is still being restored")

// ErrExpiring says that Kafka has refused to delete some topics, but will discard their records within minutes.
var ErrExpiring = run.ErrExpiring

// ErrReplaced says that a topic or a store is no longer the one that a runtime started with.
var ErrReplaced = run.ErrReplaced
