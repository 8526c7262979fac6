package roster

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Witness keeps one name for a while, and returns the one that it had before, if any. It may be able to tell the old name but not
// to keep the new one. signed is set only if every instance that asks next is sure to find the new one.
type Witness func(ctx context.Context, name string, life time.Duration) (before string, signed bool, _ error)

// noWitness has never seen a name, and so extends no lease.
func noWitness(context.Context, string, time.Duration) (string, bool, error) { return "", false, nil }

// sign extends the lease of an instance that is alone, and ends it if another has begun unheard.
func (r *Roster) sign(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	sent := r.now()
	before, signed, err := r.witness(ctx, r.Name, Lease)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.noteGap()
	r.witnessed = err == nil
	switch {
	case err != nil:
		return err
	case before == "": // Another's name may have been evicted.
	case before != r.Name:
		r.signers[before] = r.now()
		r.notAlone()
	case signed && len(r.peers) == 0 && r.until.Load() != 0:
		r.extend(sent + Lease)
	}
	return nil
}

var errUnheardSigner = errors.New("an instance that Kafka does not hear is still serving")

// AwaitUnheard returns once no instance that this one cannot hear can be serving on the word of the witness. That is at once,
// unless the witness has shown the name of one within the last lease.
func (r *Roster) AwaitUnheard(ctx context.Context) error {
	r.mu.Lock()
	witnessed := r.witnessed
	r.mu.Unlock()
	if !witnessed {
		if err := r.sign(ctx, Lease); err != nil {
			return fmt.Errorf("cannot tell whether other instances are serving: %w", err)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 3*Lease, errUnheardSigner)
	defer cancel()
	return r.await(ctx, r.hearsEverySigner)
}

// hearsEverySigner must be called under the lock.
func (r *Roster) hearsEverySigner() bool {
	for name, found := range r.signers {
		_, heard := r.peers[name]
		if r.now() > found+Lease {
			delete(r.signers, name)
		} else if !heard {
			return false
		}
	}
	return true
}
