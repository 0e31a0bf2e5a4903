package modeltest_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/muster/muster/model/modeltest"
)

func Example() {
	server := modeltest.New(func(r modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "You said: " + r.Prompt(), NoUsage: true}
	})
	defer server.Close()

	resp, err := http.Post(server.URL+"/v1/messages", "application/json",
		strings.NewReader(`{"model": "m", "messages": [{"role": "user", "content": "hi"}]}`))
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	fmt.Println(server.Requests()[0].Protocol, err)
	fmt.Print(string(body))
	// Output:
	// anthropic <nil>
	// {"content":[{"text":"You said: hi","type":"text"}],"id":"msg_1","model":"m","role":"assistant","stop_reason":"end_turn","stop_sequence":null,"type":"message"}
}
