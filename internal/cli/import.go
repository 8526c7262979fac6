package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/freshetfeed/freshet/codecs"
)

type importCommand struct {
	remote `embed:""`
	Verb   string   `placeholder:"VERB" help:"Read two-column edge lists, actor first, as this verb: follow, block, mute or like."`
	Files  []string `arg:"" optional:"" name:"file" help:"JSON Lines or edge lists, plain or gzip. - or no file is standard input."`
}

const (
	// batchBytes is the size at which a request is sent.
	batchBytes = 1 << 20
	// maxReported is how many bad rows are listed.
	maxReported = 100
)

// importer turns files into request bodies.
type importer struct {
	*program
	verb    codecs.Verb
	bar     *progressbar.ProgressBar
	bodies  chan []byte
	body    []byte
	inBody  int
	events  int
	badRows int
}

func (c *importCommand) Run(p *program) (err error) {
	im := &importer{program: p, bodies: make(chan []byte, 1)}
	if c.Verb != "" {
		if im.verb, err = codecs.ParseVerb(c.Verb); err != nil {
			return fmt.Errorf("--verb: %w", err)
		}
	}
	if len(c.Files) == 0 {
		c.Files = []string{"-"}
	}
	size, err := totalSize(c.Files)
	if err != nil {
		return err
	}
	to, err := c.client()
	if err != nil {
		return err
	}
	im.bar = newBar(p.stderr, size)
	began := time.Now()

	// One request at a time keeps the order of receipt; the next is read meanwhile.
	var readErr error
	group, ctx := errgroup.WithContext(p)
	group.Go(func() error {
		defer close(im.bodies)
		for _, name := range c.Files {
			if readErr = im.read(ctx, name); readErr != nil {
				break
			}
		}
		return im.flush(ctx)
	})
	group.Go(func() error {
		for body := range im.bodies {
			if err := to.send(ctx, body); err != nil {
				return err
			}
		}
		return nil
	})
	if err = group.Wait(); err == nil {
		im.bar.Describe("waiting until the events are visible")
		err = to.sync(p)
	}
	_ = im.bar.Clear()
	_ = im.bar.Exit()
	if err != nil {
		return fmt.Errorf("%w; importing the same files again is safe", err)
	}
	p.printf("imported %d events in %s\n", im.events, time.Since(began).Round(10*time.Millisecond))
	if im.badRows > 0 {
		readErr = errors.Join(readErr, fmt.Errorf("%d rows were not imported; mend them and import the same files again", im.badRows))
	}
	return readErr
}

// totalSize finds missing files before anything is sent. It returns -1 if a size is not known.
func totalSize(files []string) (size int64, err error) {
	known := true
	for _, name := range files {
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
	file, isFile := to.(*os.File)
	return progressbar.NewOptions64(size, progressbar.OptionSetWriter(to), progressbar.OptionSetDescription("sending"),
		progressbar.OptionSetVisibility(isFile && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond))
}

func (im *importer) read(ctx context.Context, name string) error {
	from := im.stdin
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
	for e, err := range codecs.ReadFile(io.TeeReader(from, im.bar), im.verb) {
		if errors.As(err, new(codecs.BadRow)) {
			if im.badRows++; im.badRows <= maxReported {
				_ = im.bar.Clear()
				_, _ = fmt.Fprintf(im.stderr, "%s: %v\n", name, err)
			}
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
