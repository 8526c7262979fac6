package search

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// checkpointFields are what the index holds of a checkpoint: its version, a space and its source.
type checkpointFields struct {
	Checkpoint string `json:"checkpoint"`
}

func parseCheckpoint(text string) (source string, version int64, err error) {
	number, source, _ := strings.Cut(text, " ")
	version, err = strconv.ParseInt(number, 10, 64)
	if err != nil {
		return "", 0, fmt.Errorf("elasticsearch: read a checkpoint: %w", err)
	}
	return source, version, nil
}

// storedCheckpoint is a checkpoint as this instance last read or wrote it. The zero value stands for a missing one.
type storedCheckpoint struct {
	version int64
	revision
}

func (e *elastic) Expect(source string, version int64) { e.written.raise(source, version) }

// writeWithCheckpoint ends a bulk request with a source's checkpoint. The server stores that only if it still has the
// revision that was verified, so a loss just before the request is not covered up.
func (e *elastic) writeWithCheckpoint(ctx context.Context, operations [][]byte, source string, version int64) ([]outcome, error) {
	previous, err := e.verifiedCheckpoint(ctx, source)
	if err != nil {
		return nil, err
	}
	version = max(version, previous.version)
	verb, head := "create", action{ID: documentID(checkpointKey(source)), Routing: source}
	if previous.version > 0 {
		verb, head.IfSeqNo, head.IfPrimaryTerm = "index", &previous.SeqNo, &previous.PrimaryTerm
	}
	checkpoint, err := operation(verb, head, checkpointFields{fmt.Sprint(version, " ", source)})
	if err != nil {
		return nil, err
	}
	e.stored.Delete(source) // Unless the request succeeds, the revision is not known.
	outcomes, err := e.writeEntries(ctx, append(slices.Clip(operations), checkpoint))
	if err != nil {
		return nil, err
	}
	last := outcomes[len(operations)]
	if last.Status >= 300 {
		return nil, fmt.Errorf("elasticsearch: write the checkpoint of %s: %d: %s", source, last.Status, last.Error)
	}
	e.stored.Store(source, storedCheckpoint{version, last.revision})
	e.written.raise(source, version)
	return outcomes[:len(operations)], nil
}

// verifiedCheckpoint returns a source's checkpoint, which is no less than the expected one.
func (e *elastic) verifiedCheckpoint(ctx context.Context, source string) (storedCheckpoint, error) {
	wanted := e.written.of(source)
	if known, ok := e.stored.Load(source); ok && known.(storedCheckpoint).version >= wanted[source] {
		return known.(storedCheckpoint), nil
	}
	found, err := e.getCheckpoints(ctx, []string{source})
	if err != nil {
		return storedCheckpoint{}, err
	}
	return found[source], discardIfBehind(ctx, e, checkpoints{source: found[source].version}, wanted)
}

func (e *elastic) readCheckpoints(ctx context.Context, sources []string) (checkpoints, error) {
	found, err := e.getCheckpoints(ctx, sources)
	held := checkpoints{}
	for source, stored := range found {
		held[source] = stored.version
	}
	return held, err
}

// getCheckpoints reads by id, which needs no refresh.
func (e *elastic) getCheckpoints(ctx context.Context, sources []string) (map[string]storedCheckpoint, error) {
	var wanted []action
	for _, source := range sources {
		wanted = append(wanted, action{ID: documentID(checkpointKey(source)), Routing: source})
	}
	body, err := json.Marshal(map[string][]action{"docs": wanted})
	if err != nil {
		return nil, err
	}
	result, err := answer[struct {
		Docs []struct {
			Found  bool             `json:"found"`
			Error  jsontext.Value   `json:"error"`
			Fields checkpointFields `json:"_source"`
			revision
		} `json:"docs"`
	}](e.send(ctx, http.MethodPost, e.alias+"/_mget", nil, body))
	if err != nil {
		return nil, err
	}
	if len(result.Docs) != len(sources) {
		return nil, fmt.Errorf("elasticsearch: answered for %d of %d checkpoints", len(result.Docs), len(sources))
	}
	found := map[string]storedCheckpoint{}
	for _, doc := range result.Docs {
		if len(doc.Error) > 0 {
			return nil, errorOf(0, doc.Error)
		}
		if !doc.Found {
			continue
		}
		source, version, err := parseCheckpoint(doc.Fields.Checkpoint)
		if err != nil {
			return nil, err
		}
		found[source] = storedCheckpoint{version, doc.revision}
	}
	return found, nil
}

// checkpointsQuery asks for the checkpoints that searches see. It never varies, so the server answers it from its request
// cache until the next refresh.
const checkpointsQuery = `{"size":0,"track_total_hits":false,"query":{"exists":{"field":"checkpoint"}},` +
	`"aggs":{"checkpoints":{"terms":{"field":"checkpoint","size":10000,"execution_hint":"map"}}}}`

// checkpointsAnswer is the answer to checkpointsQuery.
type checkpointsAnswer struct {
	Checkpoints struct {
		Buckets []struct {
			Key string `json:"key"`
		} `json:"buckets"`
	} `json:"checkpoints"`
}

func (a checkpointsAnswer) reach(wanted checkpoints) error {
	held := checkpoints{}
	for _, bucket := range a.Checkpoints.Buckets {
		source, version, err := parseCheckpoint(bucket.Key)
		if err != nil {
			return err
		}
		held[source] = version
	}
	return held.reach(wanted)
}

func (e *elastic) Refresh(ctx context.Context) error {
	written := e.written.all()
	if err := e.refresh(ctx); err != nil {
		return err
	}
	if err := verify(ctx, e, written); err != nil {
		return err
	}
	for source, version := range written {
		e.visible.raise(source, version)
	}
	return nil
}

func (e *elastic) refresh(ctx context.Context) error {
	return onEveryShard(e.send(ctx, http.MethodPost, e.alias+"/_refresh", nil, nil))
}

func (e *elastic) Ping(ctx context.Context) error {
	if err := verify(ctx, e, e.written.all()); err != nil {
		return err
	}
	_, err := e.sorted(ctx, []byte(`{"size":0,"track_total_hits":false}`))
	return err
}

func (e *elastic) discard(ctx context.Context) error { return e.deleteIndices(ctx, e.name) }
