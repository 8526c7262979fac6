package roster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/freshetfeed/freshet/topology"
)

// Question is something that every instance can be asked.
type Question[Q, A any] struct {
	roster *Roster
	name   string
	answer func(context.Context, Q) (A, error)
}

// lenient lets a table's key travel although it is not text.
var lenient = jsontext.AllowInvalidUTF8(true)

// NewQuestion says how this instance answers a question. It must be called before the roster joins.
func NewQuestion[Q, A any](r *Roster, name string, answer func(context.Context, Q) (A, error)) Question[Q, A] {
	r.answers[name] = func(ctx context.Context, body jsontext.Value) (jsontext.Value, error) {
		var q Q
		if err := json.Unmarshal(body, &q); err != nil {
			return nil, err
		}
		a, err := answer(ctx, q)
		if err != nil {
			return nil, err
		}
		return json.Marshal(a, lenient)
	}
	return Question[Q, A]{r, name, answer}
}

// Ask returns every instance's answer by its name. It leaves out those that stop or lapse before they have answered.
func (q Question[Q, A]) Ask(ctx context.Context, question Q) (map[string]A, error) {
	var own A
	var others map[string]message
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) { own, err = q.answer(ctx, question); return err })
	both.Go(func() error {
		body, err := json.Marshal(question, lenient)
		if err == nil {
			others, err = q.roster.askPeers(ctx, q.name, body)
		}
		return err
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}
	answers := map[string]A{q.roster.Name: own}
	for name, m := range others {
		var a A
		if m.Error != "" {
			return nil, fmt.Errorf("instance %s: %s", name, m.Error)
		} else if err := json.Unmarshal(m.Body, &a); err != nil {
			return nil, fmt.Errorf("instance %s: %w", name, err)
		}
		answers[name] = a
	}
	return answers, nil
}

// inquiry is a question that this instance has asked.
type inquiry struct {
	asked   map[string]peer // those that had joined before it; nil until it has come back
	answers map[string]message
}

var errUnheard = errors.New("kafka: the other instances cannot be heard")

func (r *Roster) askPeers(ctx context.Context, question string, body jsontext.Value) (map[string]message, error) {
	// One that joins after this point catches up by itself.
	brief, cancel := context.WithTimeoutCause(ctx, 2*Lease, errUnheard)
	defer cancel()
	end, err := Topic.End(brief, r.runtime, "")
	if err == nil {
		err = r.await(brief, func() bool { return r.next >= end })
	}
	if err != nil || len(r.Peers()) == 0 {
		return nil, err
	}
	id, in := rand.Text(), &inquiry{answers: map[string]message{}}
	r.mu.Lock()
	r.inquiry[id] = in
	r.mu.Unlock()
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.inquiry, id)
	}()
	if err := r.say(brief, message{Kind: "ask", ID: id, Question: question, Body: []byte(body)}); err != nil {
		return nil, err
	}
	var deaf error
	err = r.await(ctx, func() bool {
		if r.now() > r.lease+Lease {
			deaf = errUnheard
		}
		maps.DeleteFunc(in.asked, func(name string, p peer) bool {
			_, answered := in.answers[name]
			return answered || r.peers[name].boot != p.boot
		})
		return in.asked != nil && len(in.asked) == 0 || deaf != nil
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(in.answers), errors.Join(err, deaf)
}

// converse takes a question or an answer. The caller holds the lock.
func (r *Roster) converse(m message) {
	switch in := r.inquiry[m.ID]; {
	case in != nil && m.Kind == "answer":
		if _, awaited := in.asked[m.Instance]; awaited {
			in.answers[m.Instance] = m
		}
	case in != nil:
		in.asked = maps.Clone(r.peers)
	case m.Kind == "ask" && m.Boot != r.boot && r.joined && r.life.Err() == nil:
		r.routines.Go(func() { r.reply(m) })
	}
}

func (r *Roster) reply(to message) {
	reply, err := message{Kind: "answer", ID: to.ID}, fmt.Errorf("this release does not know the question %q", to.Question)
	if answer := r.answers[to.Question]; answer != nil {
		var body jsontext.Value
		body, err = answer(r.life, []byte(to.Body))
		reply.Body = []byte(body)
	}
	for r.life.Err() == nil {
		if err != nil {
			reply.Body, reply.Error = nil, fmt.Sprintf("%.1000s", err)
		}
		if sendErr := r.say(r.life, reply); sendErr == nil {
			return
		} else if topology.IsPermanent(sendErr) {
			err = sendErr
		}
		topology.Sleep(r.life, 100*time.Millisecond)
	}
}
