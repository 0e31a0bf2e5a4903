package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/tier"
)

func appendLine(path, line string) {
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = f.WriteString(line + "\n")
		_ = f.Close()
	}
}

// model NAME TIER [local] starts a scripted model and adds it to models.yaml.
// Each request is a line of NAME.requests, which starts with "vote" or "work".
// See [answer] for what it says.
func (w *world) model(ts *testscript.TestScript, _ bool, args []string) {
	log, work := ts.MkAbs(args[0]+".requests"), ts.Getenv("WORK")
	ts.Check(os.WriteFile(log, nil, 0o600))
	server := modeltest.New(func(r modeltest.Request) modeltest.Reply {
		kind := "work"
		if strings.Contains(string(r.Schema), "NO_GO") {
			kind = "vote"
		}
		appendLine(log, fmt.Sprintf("%s turn=%d key=%s %s", kind, r.Turn(), r.Key, strings.ReplaceAll(string(r.Body), "\n", " ")))
		return answer(r, kind, func(flag string) bool {
			_, err := os.Stat(work + "/" + flag)
			return err == nil
		})
	})
	ts.Defer(server.Close)
	m := server.Model(args[0], tier.Tier(args[1]))
	m.Local, m.MaxOutputTokens, m.KeyEnv = len(args) > 2, 1000, ts.Getenv("MODEL_KEY_ENV")
	entry, err := json.Marshal(m)
	ts.Check(err)
	appendLine(ts.MkAbs("models.yaml"), "- "+string(entry))
}

var agentStart = regexp.MustCompile(`(?m)^work turn=0 .*?# Your task: ([\w.-]+)`)

// paid NAME UNIT=COUNT... checks how often each unit's agent has started on a
// model, and that no other unit's has.
func paid(ts *testscript.TestScript, _ bool, args []string) {
	starts := map[string]int{}
	for _, m := range agentStart.FindAllStringSubmatch(ts.ReadFile(args[0]+".requests"), -1) {
		starts[m[1]]++
	}
	var got []string
	for unit, n := range starts {
		got = append(got, fmt.Sprintf("%s=%d", unit, n))
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(args[1:]))) {
		ts.Fatalf("the agents' starts are %s", got)
	}
}

// answer votes GO, unless the script has made the file vote-no or vote-down. As
// an agent it follows the lines of its prompt:
//
//	DO: command      run it
//	RETRY: command   run this instead, after an attempt that failed
//	INSTEAD: command run this instead; it is for an answer or a hint
//	MERGE: command   run this instead, if there are conflicts to resolve
//	ASK: text        ask this, until there is an INSTEAD
//	SUMMARY: text    end with it
//	SAY: text        answer with it
//	FOREVER          never stop calling tools, at a thousand tokens a turn;
//	                 after the tenth request, as HOLD too
//	HOLD             say nothing while the file hold exists
func answer(r modeltest.Request, kind string, exists func(flag string) bool) modeltest.Reply {
	directive := func(name string) string {
		if m := regexp.MustCompile(`(?m)^` + name + `: (.*)$`).FindStringSubmatch(r.Prompt()); m != nil {
			return m[1]
		}
		return ""
	}
	bash := func(command string) modeltest.Reply {
		return modeltest.Call("bash", map[string]string{"command": command})
	}
	switch {
	case kind == "vote" && exists("vote-down"):
		return modeltest.Fail(http.StatusForbidden, "closed for the day")
	case kind == "vote" && exists("vote-no"):
		return modeltest.Say(`{"verdict": "NO_GO", "reason": "too \u001b[31mrisky"}`)
	case kind == "vote":
		return modeltest.Say(`{"verdict": "GO", "reason": "sound"}`)
	case (r.Contains("HOLD") || r.Contains("FOREVER") && r.N > 10) && exists("hold"):
		<-r.Context().Done()
	case r.Contains("FOREVER"):
		reply := bash(fmt.Sprintf("echo %d", r.N))
		reply.Usage = &tier.Usage{Input: 500, Output: 1000}
		return reply
	case directive("SAY") != "":
		return modeltest.Say(directive("SAY"))
	case r.Turn() == 0 && directive("INSTEAD") != "":
		return bash(directive("INSTEAD"))
	case r.Turn() == 0 && directive("ASK") != "":
		return modeltest.Call("ask", map[string]string{"message": directive("ASK"), "summary": "I changed nothing yet."})
	case r.Turn() == 0 && r.Contains("Conflicts to resolve") && directive("MERGE") != "":
		return bash(directive("MERGE"))
	case r.Turn() == 0 && r.Contains("previous attempt") && directive("RETRY") != "":
		return bash(directive("RETRY"))
	case r.Turn() == 0:
		return bash(directive("DO"))
	}
	return modeltest.Say(cmp.Or(directive("SUMMARY"), "Done."))
}
