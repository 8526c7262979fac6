package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"

	"github.com/freshetfeed/freshet/codecs"
	"github.com/freshetfeed/freshet/codecs/activitystreams"
	"github.com/freshetfeed/freshet/codecs/files"
	"github.com/freshetfeed/freshet/topology/app"
	"github.com/freshetfeed/freshet/topology/app/command"
)

type importCommand struct {
	command.Remote `embed:""`
	Verb           string   `placeholder:"VERB" help:"The verb of two-column edge lists, actor first (follow, block, mute or like), or of tables that name none."`
	Actor          string   `placeholder:"ID" help:"The actor of a table or list that names none, such as one account's export of its follows."`
	Map            []string `placeholder:"COLUMN=FIELD" help:"The field that a column holds. meta.NAME keeps it in meta, and - leaves it out. Without a header, the columns are column1, column2 and so on."`
	Backslashes    string   `enum:",escapes,text" default:"" placeholder:"escapes|text" help:"Whether \\n in a tab-separated file is a line break, as in a database's dump (default: it is refused)."`
	DateOrder      string   `enum:",dmy,mdy" default:"" placeholder:"dmy|mdy" help:"How a table's 03/04/2026 is read (default: it is refused)."`
	TimeZone       string   `default:"UTC" placeholder:"ZONE" help:"The zone of a table's times that name none, such as Europe/Paris (default: UTC)."`
	Rejects        string   `placeholder:"FILE" help:"A new file for the bad rows (default: freshet-rejects.csv, numbered if that is taken)."`
	DryRun         bool     `help:"Only check the files. It needs no server, and writes no file but one named by --rejects."`
	Files          []string `arg:"" optional:"" name:"file" help:"JSON, ActivityStreams, CSV, TSV or edge lists, plain or gzip. - or no file is standard input."`
}

const (
	// batchBytes is the size at which a request is sent.
	batchBytes = 1 << 20
	// maxReported is how many bad rows, how many warnings and how many reasons for skipping are listed.
	maxReported = 100
)

// importer turns files into request bodies.
type importer struct {
	*command.Program
	options  files.Options
	rejects  *files.Rejects // nil if bad rows are not kept
	bar      *progressbar.ProgressBar
	bodies   chan []byte
	body     []byte
	inBody   int
	events   int
	badRows  int
	warnings int
	skipped  map[activitystreams.Skipped]int
}

func (c *importCommand) options() (o files.Options, err error) {
	o.Actor, o.DateOrder, o.Backslashes = c.Actor, files.DateOrder(c.DateOrder), files.Backslashes(c.Backslashes)
	if c.Actor != "" {
		if err := codecs.CheckID(c.Actor); err != nil {
			return o, fmt.Errorf("--actor: %w", err)
		}
	}
	if c.Verb != "" {
		if o.Verb, err = codecs.ParseVerb(c.Verb); err != nil {
			return o, fmt.Errorf("--verb: %w", err)
		}
	}
	if o.Columns, err = files.ParseColumns(c.Map); err != nil {
		return o, fmt.Errorf("--map: %w", err)
	}
	if o.Zone, err = time.LoadLocation(c.TimeZone); err != nil {
		return o, fmt.Errorf("--time-zone: %w", err)
	}
	if _, err := os.Lstat(c.Rejects); err == nil {
		return o, fmt.Errorf("--rejects: %s is already there: name a new file", c.Rejects)
	}
	return o, nil
}

func (c *importCommand) Run(p *command.Program) (err error) {
	im := &importer{Program: p, bodies: make(chan []byte, 1), skipped: map[activitystreams.Skipped]int{}}
	if im.options, err = c.options(); err != nil {
		return err
	}
	if !c.DryRun || c.Rejects != "" {
		im.rejects = &files.Rejects{Path: c.Rejects}
	}
	if len(c.Files) == 0 {
		c.Files = []string{"-"}
	}
	size, err := totalSize(c.Files)
	if err != nil {
		return err
	}
	var to *command.Client
	var before app.Letters
	outcome := "would import %d events; checked in %s\n"
	if !c.DryRun {
		if to, err = c.Client(); err != nil {
			return err
		}
		if before, err = deadLetters(p, to, "limit=1"); err != nil {
			return err
		}
		outcome = "imported %d events in %s\n"
	}
	im.bar = newBar(p.Stderr, size)
	began := time.Now()
	readErr, err := im.run(c.Files, to)
	_ = im.bar.Clear()
	_ = im.bar.Exit()
	if err != nil {
		return errors.Join(fmt.Errorf("%w; importing the same files again is safe", err), im.closeRejects())
	}
	p.Printf(outcome, im.events, time.Since(began).Round(10*time.Millisecond))
	for _, reason := range slices.Sorted(maps.Keys(im.skipped)) {
		p.Printf("skipped %d: %s\n", im.skipped[reason], string(reason))
	}
	if im.warnings > maxReported {
		p.Printf("%d more warnings were not shown\n", im.warnings-maxReported)
	}
	if to != nil {
		err = im.reportRefused(to, before)
	}
	return errors.Join(readErr, im.closeRejects(), err)
}

// deadLetters lists those that a query chooses.
func deadLetters(ctx context.Context, from *command.Client, query string) (list app.Letters, _ error) {
	reply, err := from.Call(ctx, http.MethodGet, "/admin/dlq?"+query, nil)
	if err != nil {
		return list, err
	}
	err = json.Unmarshal(reply, &list)
	return list, err
}

// reportRefused tells of the events that were valid but had no effect, such as a delete of someone else's post. Only the
// server can know of those. The count includes any that others sent meanwhile.
func (im *importer) reportRefused(to *command.Client, before app.Letters) error {
	after, err := deadLetters(im, to, "limit=1")
	if err != nil || after.Total <= before.Total {
		return err
	}
	im.Printf("the server refused %d events meanwhile; freshet dlq list says why\n", after.Total-before.Total)
	newest, err := deadLetters(im, to, fmt.Sprintf("id=%d", after.Last))
	for _, letter := range newest.Letters {
		im.Printf("the last: %s\n", strings.Map(dropControl, command.FirstLine(letter.Cause)))
	}
	return err
}

func dropControl(r rune) rune {
	if unicode.IsControl(r) {
		return -1
	}
	return r
}

// run reads the files and sends their events, unless the client is nil.
func (im *importer) run(names []string, to *command.Client) (readErr, sendErr error) {
	// One request at a time keeps the order of receipt; the next is read meanwhile.
	group, ctx := errgroup.WithContext(im)
	group.Go(func() error {
		defer close(im.bodies)
		for _, name := range names {
			// The other files still go in, as the other rows do.
			if readErr = errors.Join(readErr, im.read(ctx, name)); ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		return im.flush(ctx)
	})
	group.Go(func() error {
		for body := range im.bodies {
			if to == nil {
				continue
			} else if err := send(ctx, to, body); err != nil {
				return err
			}
		}
		return nil
	})
	if sendErr = group.Wait(); sendErr == nil && to != nil {
		im.bar.Describe("waiting until the events are visible")
		sendErr = to.Sync(im)
	}
	return readErr, sendErr
}

func (im *importer) reject(name string, row files.BadRow) {
	im.badRows++
	if im.badRows <= maxReported {
		_ = im.bar.Clear()
		_, _ = fmt.Fprintf(im.Stderr, "%s: %v\n", name, row)
	}
	if im.rejects != nil {
		im.rejects.Add(name, row)
	}
}

func (im *importer) warn(name string, warning files.Warning) {
	im.warnings++
	if im.warnings <= maxReported {
		_ = im.bar.Clear()
		_, _ = fmt.Fprintf(im.Stderr, "%s: %v\n", name, warning)
	}
}

// closeRejects returns an error if there were bad rows.
func (im *importer) closeRejects() error {
	if im.badRows == 0 {
		return nil
	} else if im.rejects == nil {
		return fmt.Errorf("%d rows would not be imported; --rejects FILE lists them all", im.badRows)
	} else if err := im.rejects.Close(); err != nil {
		return fmt.Errorf("%d rows were not imported, and could not be kept: %w", im.badRows, err)
	}
	return fmt.Errorf("%d rows were not imported, and are listed in %s; mend them and import the same files again", im.badRows, im.rejects.Path)
}

// totalSize finds missing files before anything is sent. It returns -1 if a size is not known.
func totalSize(names []string) (size int64, err error) {
	known := true
	for _, name := range names {
		if name == "-" {
			known = false
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return 0, err
		}
		if info.IsDir() {
			return 0, fmt.Errorf("%s is a folder: name the files in it", name)
		}
		size, known = size+info.Size(), known && info.Mode().IsRegular()
	}
	if !known {
		return -1, nil
	}
	return size + 1, nil // The bar stays until the events are visible.
}

func newBar(to io.Writer, size int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(size, progressbar.OptionSetWriter(to), progressbar.OptionSetDescription("sending"),
		progressbar.OptionSetVisibility(command.IsTerminal(to)),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond))
}

func (im *importer) read(ctx context.Context, name string) error {
	from := im.Stdin
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		from = file
	}
	for e, err := range files.Read(io.TeeReader(from, im.bar), im.options) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if row, bad := errors.AsType[files.BadRow](err); bad {
			im.reject(name, row)
			continue
		} else if warning, warned := errors.AsType[files.Warning](err); warned {
			im.warn(name, warning)
			continue
		} else if reason, skipped := errors.AsType[activitystreams.Skipped](err); skipped {
			if len(im.skipped) >= maxReported && im.skipped[reason] == 0 {
				reason = "other reasons"
			}
			im.skipped[reason]++
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		im.body, im.inBody, im.events = appendLine(im.body, e), im.inBody+1, im.events+1
		if im.inBody == codecs.MaxBatchEvents || len(im.body) >= batchBytes {
			if err := im.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (im *importer) flush(ctx context.Context) error {
	if im.inBody == 0 {
		return nil
	}
	select {
	case im.bodies <- im.body:
		im.body, im.inBody = make([]byte, 0, cap(im.body)), 0
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
