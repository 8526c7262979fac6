// Package released tests that this build opens what each release has stored.
//
// testdata/released has a folder for each release, with three fixtures: a data folder after a clean stop, one after
// kill -9, and a namespace on real Kafka and a real search server. A build of that release made them from the events in
// testdata/released/history.jsonl. A fixture is never edited or made again to let a test pass.
//
// To add a release, start real services (see scripts/services) and run:
//
//	go test ./internal/released -run TestGenerate -timeout 30m -release COMMIT
//
// The tests run the freshet command in a child process and use only its flags and its HTTP API.
package released
