package topology

import (
	"context"
	"errors"
	"fmt"

	"github.com/IBM/sarama"
)

// ForgetStore deletes the consumer group with which a sink filled a former store, by the id that the store gave to [Into].
// It fails while any instance still fills that store. If Kafka denies the deletion, the offsets are left to expire.
func (r *Runtime) ForgetStore(ctx context.Context, sink, id string) error {
	group := r.layout.name(sink, true) + "." + id
	members, err := r.client.Members(ctx, group)
	if err != nil {
		return err
	}
	if members > 0 {
		return fmt.Errorf("group %s still has members", group)
	}
	err = r.client.DeleteGroup(ctx, group)
	if errors.Is(err, sarama.ErrGroupAuthorizationFailed) {
		r.layout.config.Logger.Warn("Kafka denies Delete on a group that is no longer used", "group", group)
		return nil
	}
	return err
}
