package providers_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/model/providers"
	"github.com/muster/muster/tier"
)

// hosted is one API on one cloud.
type hosted struct {
	cloud           string
	provider        string
	base            string // below the host
	address         string // with no base_url
	path            string
	secret, keyName string
}

var everyHosted = []hosted{
	{tier.Bedrock, tier.Anthropic, "", "bedrock-runtime.r-1.amazonaws.com", "/model/m/invoke-with-response-stream", awsSession, "AWS_BEARER_TOKEN_BEDROCK"},
	{tier.Bedrock, tier.OpenAI, "/openai/v1", "bedrock-runtime.r-1.amazonaws.com", "/openai/v1/responses", awsSession, "AWS_BEARER_TOKEN_BEDROCK"},
	{tier.Bedrock, tier.OpenAICompatible, "/openai/v1", "bedrock-runtime.r-1.amazonaws.com", "/openai/v1/chat/completions", awsSession, "AWS_BEARER_TOKEN_BEDROCK"},
	{tier.Vertex, tier.Anthropic, "", "r-1-aiplatform.googleapis.com", "/v1/projects/p/locations/r-1/publishers/anthropic/models/m:streamRawPredict", googleToken, ""},
	{tier.Vertex, tier.Gemini, "", "r-1-aiplatform.googleapis.com", "/v1/projects/p/locations/r-1/publishers/google/models/m:streamGenerateContent", googleToken, ""},
	{tier.Azure, tier.Anthropic, "/anthropic", "", "/anthropic/v1/messages", azureToken, "ANTHROPIC_FOUNDRY_API_KEY"},
	{tier.Azure, tier.OpenAI, "/openai/v1", "", "/openai/v1/responses", azureToken, "AZURE_OPENAI_API_KEY"},
	{tier.Azure, tier.OpenAICompatible, "/openai/v1", "", "/openai/v1/chat/completions", azureToken, "AZURE_OPENAI_API_KEY"},
}

func (h hosted) at(url string) tier.Model {
	m := tier.Model{ID: "m", Tier: tier.T1, Provider: h.provider, Cloud: h.cloud, InputPer1k: tier.Dollars(1), OutputPer1k: tier.Dollars(1)}
	if url != "" {
		m.BaseURL = url + h.base
	}
	if h.cloud != tier.Azure {
		m.Region = "r-1"
	}
	if h.cloud == tier.Vertex {
		m.Project = "p"
	}
	return m
}

// vendorKeys are for the makers' own services, and must go to no cloud.
var vendorKeys = []string{"ANTHROPIC_API_KEY=withheld", "OPENAI_API_KEY=withheld", "GOOGLE_API_KEY=withheld"}

func eachHosted(t *testing.T, test func(*testing.T, hosted)) {
	for _, h := range everyHosted {
		t.Run(h.cloud+"/"+h.provider, func(t *testing.T) {
			noCloud(t)
			for _, pair := range vendorKeys {
				name, value, _ := strings.Cut(pair, "=")
				t.Setenv(name, value)
			}
			test(t, h)
		})
	}
}

func (c *cloud) rig(h hosted, source model.Source) *rig {
	return &rig{c.Server, model.NewClient(source, "").Metered(nil), model.Request{Model: h.at(c.url), Messages: hello.Messages[:1:1]}}
}

func TestEachCloudTakesItsUsualLogin(t *testing.T) {
	eachHosted(t, func(t *testing.T, h hosted) {
		logIn(t)
		usage := tier.Usage{Input: 11, CacheRead: 500, Output: 7}
		c := startCloud(t, modeltest.Turns(modeltest.Reply{Calls: twoCalls, Reasoning: "hm"}, modeltest.Reply{Text: "Done.", Usage: &usage},
			modeltest.Fail(403, "not for "+h.secret)))
		r := c.rig(h, providers.FromEnv(model.EnvKeys(vendorKeys)))
		require.NoError(t, tier.Registry{r.req.Model}.Validate())
		assert.Len(t, r.turn(t).Message.Calls, 2)
		resp := r.turn(t)
		assert.Equal(t, "Done.", resp.Message.Text)
		assert.Equal(t, &usage, resp.Usage)
		assert.Len(t, r.last().Results(), 2)

		sent, body := c.latest()
		assert.Equal(t, h.path, sent.URL.Path)
		assert.NotRegexp(t, "(?i)withheld|api-key", fmt.Sprint(sent.Header))
		switch h.cloud {
		case tier.Bedrock:
			assertSigned(t, sent, body)
		case tier.Vertex:
			assert.Equal(t, []string{"Bearer " + googleToken}, sent.Header["Authorization"])
			assert.Equal(t, "payer", sent.Header.Get("X-Goog-User-Project"))
		case tier.Azure:
			assert.Equal(t, []string{"Bearer " + azureToken}, sent.Header["Authorization"])
			calls, err := os.ReadFile(os.Getenv("HOME") + "/az.log")
			require.NoError(t, err)
			assert.Equal(t, 1, strings.Count(string(calls), "\n"), "the token is kept")
			assert.Equal(t, h.provider == tier.Anthropic, strings.Contains(string(calls), "//ai.azure.com"))
		}
		if h.provider == tier.Anthropic && h.cloud != tier.Azure {
			assert.False(t, gjson.GetBytes(body, "cache_control").Exists())
			assert.Equal(t, "ephemeral", gjson.GetBytes(body, "messages.2.content.2.cache_control.type").String())
		}

		_, err := r.try(t.Context())
		assert.ErrorContains(t, err, "not for [redacted]; check that the key or login for "+h.cloud)
	})
}

// assertSigned checks the signature as AWS does, from what arrived.
func assertSigned(t *testing.T, sent *http.Request, body []byte) {
	again, err := http.NewRequestWithContext(t.Context(), sent.Method, "http://"+sent.Host+sent.RequestURI, nil)
	require.NoError(t, err)
	again.ContentLength = int64(len(body))
	_, names, _ := strings.Cut(sent.Header.Get("Authorization"), "SignedHeaders=")
	names, _, _ = strings.Cut(names, ",")
	for name := range strings.SplitSeq(names, ";") {
		if name != "host" && name != "content-length" {
			again.Header.Set(name, sent.Header.Get(name))
		}
	}
	at, err := time.Parse("20060102T150405Z", sent.Header.Get("X-Amz-Date"))
	require.NoError(t, err)
	keys := aws.Credentials{AccessKeyID: awsID, SecretAccessKey: awsSecret, SessionToken: awsSession}
	require.NoError(t, sigv4.NewSigner().SignHTTP(t.Context(), keys, again, fmt.Sprintf("%x", sha256.Sum256(body)), "bedrock", "r-1", at))
	assert.Equal(t, again.Header["Authorization"], sent.Header["Authorization"])
}

func TestAnOwnersKeyComesBeforeTheMachinesLogin(t *testing.T) {
	eachHosted(t, func(t *testing.T, h hosted) {
		logIn(t)
		t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "withheld")
		c := startCloud(t, modeltest.Turns(modeltest.Say("hi")))
		r := c.rig(h, providers.FromEnv(model.EnvKeys([]string{h.keyName + "=" + key, "TOKEN=" + key})))
		if h.keyName == "" {
			r.req.Model.KeyEnv = "TOKEN"
		}
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				_, err := r.try(t.Context())
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		assert.Equal(t, key, r.last().Key)
		assert.NotContains(t, fmt.Sprint(r.last().Header), "withheld")
	})
}

func TestALoginIsUsedOnlyWhenAskedForAndThere(t *testing.T) {
	eachHosted(t, func(t *testing.T, h hosted) {
		c := startCloud(t, modeltest.Turns(modeltest.Say("hi")))
		keys := model.EnvKeys(vendorKeys)
		r := c.rig(h, providers.FromEnv(keys))
		assert.Len(t, providers.Available(t.Context(), keys, "", tier.Registry{r.req.Model}), 1)
		_, err := r.try(t.Context())
		require.ErrorIs(t, err, model.ErrUnavailable)
		assert.Regexp(t, "(?s)no login to "+h.cloud+".*; run `", err.Error())

		logIn(t)
		_, err = c.rig(h, providers.New(keys)).try(t.Context())
		require.ErrorIs(t, err, model.ErrNoKey)
		assert.Empty(t, c.Requests())
		r.turn(t)
	})
}

func TestACloudsOwnAddress(t *testing.T) {
	eachHosted(t, func(t *testing.T, h hosted) {
		if h.address == "" {
			assert.ErrorContains(t, providers.Check(tier.Registry{h.at("")}), "needs a base_url")
			return
		}
		t.Setenv("ANTHROPIC_BEDROCK_BASE_URL", "https://ignored.invalid")
		t.Setenv("GOOGLE_VERTEX_BASE_URL", "https://ignored.invalid")
		var url string
		_, _ = adapters[h.provider](model.Connection{Key: key, Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			url = r.URL.Scheme + "://" + r.URL.Host + r.URL.Path
			return canned(400, ""), nil
		})}).Generate(t.Context(), model.Request{Model: h.at(""), Messages: hello.Messages})
		assert.Equal(t, "https://"+h.address+h.path, url)
	})
}

func TestUnusableCloudModels(t *testing.T) {
	for says, m := range map[string]tier.Model{
		"use bedrock, vertex or azure": {Provider: tier.OpenAI, Cloud: "aws"},
		"needs a region":               {Provider: tier.OpenAI, Cloud: tier.Bedrock, Region: "x.invalid/"},
		"the id of a project":          {Provider: tier.Gemini, Cloud: tier.Vertex, Region: "global"},
		"must be https":                {Provider: tier.OpenAI, Cloud: tier.Azure, BaseURL: "http://x.invalid"},
		"is not local":                 {Provider: tier.OpenAI, Cloud: tier.Bedrock, Region: "r", Local: true},
		"does not serve the API":       {Provider: tier.Gemini, Cloud: tier.Bedrock, Region: "r"},
	} {
		assert.ErrorContains(t, providers.Check(tier.Registry{m}), says)
	}
}
