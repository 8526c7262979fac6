package broker

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/IBM/sarama"

	"github.com/freshetfeed/freshet/topology/internal/wait"
)

// patience is how long a request is repeated while leaders and coordinators move.
const patience = 5 * time.Second

// retry repeats a request that may safely be sent twice until it succeeds, fails for good or runs out of patience.
// refresh looks up again where to send it.
func retry(ctx context.Context, refresh, request func() error) error {
	deadline, broken := time.Now().Add(patience), 0
	return wait.Poll(ctx, func() (bool, error) {
		err := request()
		if err == nil || time.Now().After(deadline) {
			return true, classify(err)
		}
		code, answered := errors.AsType[sarama.KError](err)
		switch {
		case !answered:
			// One broken connection may be an old one. Several mean that the broker is down.
			broken++
			if broken > 2 {
				return true, classify(err)
			}
			return false, classify(refresh())
		case moved(code):
			_ = refresh() // The next try reports whatever is still wrong.
			return false, nil
		case busy(code):
			return false, nil
		default:
			return true, err
		}
	})
}

// busy reports whether the same broker will soon answer otherwise.
func busy(code sarama.KError) bool {
	return code == sarama.ErrConcurrentTransactions || code == sarama.ErrOffsetsLoadInProgress || code == sarama.ErrOffsetNotAvailable
}

// moved reports whether another broker may soon answer otherwise.
func moved(code sarama.KError) bool {
	switch code {
	case sarama.ErrNotLeaderForPartition, sarama.ErrLeaderNotAvailable, sarama.ErrUnknownTopicOrPartition,
		sarama.ErrNotCoordinatorForConsumer, sarama.ErrConsumerCoordinatorNotAvailable, sarama.ErrRequestTimedOut,
		sarama.ErrNotEnoughReplicas, sarama.ErrNotEnoughReplicasAfterAppend, sarama.ErrNetworkException,
		sarama.ErrFencedLeaderEpoch, sarama.ErrUnknownLeaderEpoch, sarama.ErrNotController, sarama.ErrBrokerNotAvailable:
		return true
	default:
		return false
	}
}

func passing(code sarama.KError) bool { return busy(code) || moved(code) }

// Refused reports whether a broker has answered with an error that asking again will not change.
func Refused(err error) bool {
	code, answered := errors.AsType[sarama.KError](err)
	return answered && !passing(code)
}

// Unavailable reports whether a request failed only because the cluster is down or not yet ready.
func Unavailable(err error) bool { return errors.As(err, new(unavailable)) }

type unavailable struct{ error }

func (u unavailable) Unwrap() error { return u.error }

// classify marks the errors that [Unavailable] reports. A connection that the broker closes is not among them, since that
// is how it answers wrong settings of TLS and SASL.
func classify(err error) error {
	code, answered := errors.AsType[sarama.KError](err)
	network, failed := errors.AsType[*net.OpError](err)
	unreachable := failed && (network.Op == "dial" || network.Timeout())
	leaderless := errors.Is(err, sarama.ErrControllerNotAvailable) || errors.Is(err, sarama.ErrBrokerNotFound)
	if answered && passing(code) || unreachable || leaderless {
		return unavailable{err}
	}
	return err
}
