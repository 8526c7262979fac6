package server

import (
	"errors"
	"time"
)

// Flags are those of the feed's core.
type Flags struct {
	FeedCap      int           `default:"1000" help:"Entries cached for each reader."`
	PushLimit    int           `default:"10000" help:"Authors with more followers are pulled, not pushed."`
	ActiveWindow time.Duration `default:"168h" help:"A reader who read or acted this recently is pushed to."`
	PushRate     int           `placeholder:"N" help:"Followers that this instance pushes to in a second. What is over is pulled until its turn (default: no limit)."`
	PullPercent  int           `placeholder:"N" help:"The percentage of readers who are never pushed to (default: 0)."`

	// OneLane lets nothing overtake, for tests and for comparison.
	OneLane bool `kong:"-"`

	StoreFlags  `embed:""`
	AccessFlags `embed:""`
}

// Check implements [app.Flags].
func (o *Flags) Check() error {
	problems := []error{o.StoreFlags.check(), o.AccessFlags.check(), o.push().Check()}
	if o.FeedCap < 1 {
		problems = append(problems, errors.New("--feed-cap must be at least 1"))
	}
	return errors.Join(problems...)
}
