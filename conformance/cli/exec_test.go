package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/agentconform/agentconform/adapters/stdio"
	"github.com/agentconform/agentconform/driver"
)

// faults are what a driver may do in place of a response.
var faults = map[string]func(){
	"--stray": func() { fmt.Println("listening on 8080") },
	"--json":  func() { fmt.Println(`{"id":1,oops}`) },
	"--id":    func() { fmt.Println(`{"jsonrpc":"2.0","id":987654,"result":{}}`) },
	"--hang":  func() {},
	"--death": func() { os.Exit(3) },
	"--endless": func() {
		for more := bytes.Repeat([]byte("x"), 1<<20); ; {
			if _, err := os.Stdout.Write(more); err != nil {
				return
			}
		}
	},
}

// serveFakeDriver is the program "fakedriver STORE [--FAULT --hello|--commit]". It serves a
// store of newTestConfig, until the given method injects the fault and stalls.
func serveFakeDriver() {
	log.SetFlags(0)
	s, err := newTestConfig().resolve(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	server := stdio.Server{Hello: stdio.Hello{Name: "fake-" + s.Name, Traits: s.Driver.Traits.Names()}, Open: s.Driver.Open}
	if len(os.Args) > 2 {
		injectFault := func() {
			log.Print("final log line")
			faults[os.Args[2]]()
			time.Sleep(time.Minute)
		}
		if os.Args[3] == "--hello" {
			injectFault()
		}
		server.Open = func(ctx context.Context, location string) (driver.Driver, error) {
			d, err := s.Driver.Open(ctx, location)
			return faultyDriver{d, injectFault}, err
		}
	}
	if err := server.Serve(context.Background(), os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

type faultyDriver struct {
	driver.Driver
	injectFault func()
}

func (m faultyDriver) Commit(ctx context.Context, change driver.Change) error {
	m.injectFault()
	return m.Driver.Commit(ctx, change)
}

// waitUntilCleanedUp is the script command "cleaned-up FILE": it waits until the processes listed in
// FILE have ended and the temporary directory is empty.
func waitUntilCleanedUp(ts *testscript.TestScript, _ bool, args []string) {
	pids := strings.Fields(ts.ReadFile(args[0]))
	if len(pids) == 0 {
		ts.Fatalf("%s lists no process", args[0])
	}
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		left, err := os.ReadDir(ts.Getenv("TMPDIR"))
		ts.Check(err)
		states, err := exec.Command("ps", "-o", "stat=", "-p", strings.Join(pids, ",")).Output()
		if _, noneFound := errors.AsType[*exec.ExitError](err); !noneFound {
			ts.Check(err)
		}
		running := 0
		for state := range strings.FieldsSeq(string(states)) {
			if state[0] != 'Z' {
				running++
			}
		}
		if running == 0 && len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%d processes still run, and the temporary directory holds %v", running, left)
		}
	}
}
