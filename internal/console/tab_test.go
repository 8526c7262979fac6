package console_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/internal/testenv"
)

// tab is a page in Chromium, with all that it has asked for and complained of.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu                   sync.Mutex
	requests, complaints []string
}

func openTab(t *testing.T) *tab {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "with real services the console is tested too, in Chromium")
	ctx, stop := chromedp.NewExecAllocator(testenv.Context(t), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.WindowSize(1440, 1000), chromedp.Flag("force-prefers-reduced-motion", true))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	b := &tab{t: t, ctx: ctx}
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		b.mu.Lock()
		defer b.mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			b.requests = append(b.requests, e.Request.URL)
		case *log.EventEntryAdded:
			if e.Entry.Level == "error" || e.Entry.Level == "warning" {
				b.complaints = append(b.complaints, e.Entry.Text+" "+e.Entry.URL)
			}
		case *runtime.EventExceptionThrown:
			b.complaints = append(b.complaints, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
		case *runtime.EventConsoleAPICalled:
			b.complaints = append(b.complaints, fmt.Sprint("console.", e.Type))
		}
	}))
	return b
}

// drain returns the requests and complaints since it was last called.
func (b *tab) drain() (requests, complaints []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	requests, complaints, b.requests, b.complaints = b.requests, b.complaints, nil, nil
	return requests, complaints
}

func (b *tab) do(what string, action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 30*time.Second)
	defer cancel()
	if err := chromedp.Do(ctx, action); err != nil {
		_, complaints := b.drain()
		b.t.Fatalf("%s: %v\n%s\nThe page says:\n%s", what, err, strings.Join(complaints, "\n"), b.eval("document.body.innerText"))
	}
}

// eval returns an expression's value as text.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String("+expression+"))()", chromedp.EvalAwaitPromise))
	require.NoError(b.t, err, expression)
	return text
}

func (b *tab) await(condition string) {
	b.t.Helper()
	b.do(condition, chromedp.Poll[chromedp.Void](condition, chromedp.WithPollingInterval(20*time.Millisecond)))
}

// see waits for an element that matches a selector and has all of some texts.
func (b *tab) see(selector string, texts ...string) {
	b.t.Helper()
	b.do(fmt.Sprint("waiting for ", selector, texts), chromedp.PollFunction[chromedp.Void](
		`(selector, texts) => [...document.querySelectorAll(selector)].some(e => texts.every(text => e.textContent.includes(text)))`,
		chromedp.WithPollingArgs(selector, append([]string{}, texts...)), chromedp.WithPollingInterval(20*time.Millisecond)))
}

// click clicks, with the mouse, the first element that matches a selector and has a text.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	b.see(selector, text)
	b.do("clicking "+text, chromedp.Click(chromedp.JSPath(fmt.Sprintf(`[...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q))`, selector, text))))
}

// submit fills a field at once, since typing is slow, and presses Enter.
func (b *tab) submit(field, text string) {
	b.t.Helper()
	input := chromedp.CSS("[name=" + field + "]")
	b.do("filling "+field, chromedp.Steps(chromedp.SetValue(input, text), chromedp.SendKeys(input, "\r")))
}
