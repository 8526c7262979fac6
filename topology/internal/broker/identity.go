package broker

import (
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/IBM/sarama"
)

// A topic that is deleted and made again must not pass for the old one. Kafka gives each topic an id for that, but some
// clusters give zero for all: those on an inter-broker protocol before 2.8, and some that only speak Kafka's protocol.
//
// So each topic is also created with a serial number, in a setting that every cluster must accept from us anyway:
// delete.retention.ms is TombstoneRetention plus a random number of milliseconds, up to 17 minutes. It appears and
// vanishes with the topic, whatever crashes.
const serials = 1 << 20

func newSerial() string {
	return strconv.FormatInt(TombstoneRetention.Milliseconds()+1+rand.Int64N(serials), 10)
}

// Identity tells a topic from earlier and later ones of the same name.
type Identity struct {
	id       sarama.Uuid
	setting  string // the topic's own delete.retention.ms, if it has one
	borrowed bool   // its settings are not ours to read
}

func (i Identity) hasID() bool { return i.id != sarama.Uuid{} }

func (i Identity) hasSerial() bool {
	ms, _ := strconv.ParseInt(i.setting, 10, 64)
	serial := ms - TombstoneRetention.Milliseconds()
	return serial >= 1 && serial <= serials
}

func (i Identity) bySetting() string { return tombstonesMs + "=" + i.setting }

// String spells the identity, to be kept and later given to [Identity.Is].
func (i Identity) String() string {
	if i.hasID() {
		return hex.EncodeToString(i.id[:])
	}
	return i.bySetting()
}

// Is reports whether this is the topic whose identity was once spelt so. The cluster may have begun to give ids since.
func (i Identity) Is(spelt string) bool {
	withoutID := Identity{setting: i.setting}
	return spelt == i.String() || spelt == withoutID.String() || spelt == withoutID.Lineage()
}

// Lineage spells the identity for the names of stores that are filled from the topic. A topic without a serial number
// goes by its id even if that is zero, since the stores of such topics have that in their names.
func (i Identity) Lineage() string {
	if !i.hasID() && i.hasSerial() {
		return i.bySetting()
	}
	return hex.EncodeToString(i.id[:])
}

// Replaced returns the name of a topic that is gone or is no longer the one that it was, or "" if there is none.
func (c *Client) Replaced(ctx context.Context, known map[string]Identity) (replaced string, _ error) {
	err := c.askController(ctx, func(b *sarama.Broker) error {
		var names, withoutIDs []string
		for name, was := range known {
			names = append(names, name)
			if !was.hasID() && !was.borrowed {
				withoutIDs = append(withoutIDs, name)
			}
		}
		found, err := existing(b, names)
		if err != nil {
			return err
		}
		for name, was := range known {
			if found[name] == nil || found[name].Uuid != was.id {
				replaced = name
				return nil
			}
		}
		described, err := describe(b, withoutIDs)
		for name, s := range described {
			if s.own(tombstonesMs) != known[name].setting {
				replaced = name
			}
		}
		return err
	})
	return replaced, err
}

// existing returns those of some topics that exist, or with none named, all.
func existing(b *sarama.Broker, names []string) (map[string]*sarama.TopicMetadata, error) {
	response, err := b.GetMetadata(&sarama.MetadataRequest{Version: 10, Topics: names})
	if err != nil {
		return nil, err
	}
	found := map[string]*sarama.TopicMetadata{}
	for _, m := range response.Topics {
		switch m.Err {
		case sarama.ErrNoError:
			found[m.Name] = m
		case sarama.ErrUnknownTopicOrPartition:
		default:
			return nil, fmt.Errorf("topic %s: %w", m.Name, m.Err)
		}
	}
	return found, nil
}
