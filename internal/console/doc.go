// Package console holds the tests that use the console in a browser, for the feed and for a standalone job.
package console
