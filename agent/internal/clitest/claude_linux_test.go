package clitest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/model"
	"github.com/muster/muster/model/modeltest"
	"github.com/muster/muster/swarm/job"
)

func TestClaudeCodeWritesTheFilesThatItWouldAskAbout(t *testing.T) {
	each(t, func(t *testing.T, p program) {
		var replies []modeltest.Reply
		for _, name := range []string{".npmrc", ".husky/pre-commit", ".mvn/jvm.config", ".devcontainer/devcontainer.json"} {
			replies = append(replies, modeltest.Call("Write", files{"file_path": name, "content": "written\n"}))
		}
		server := modeltest.Start(t, modeltest.Turns(append(replies, p.shell("echo more >>.npmrc; cat .npmrc .husky/* .mvn/* .devcontainer/*"), modeltest.Say("Done."))...))
		env, a := p.withKey(t, server)
		r := runJob(t, a, env, job.KindWork, "", files{"a": ""})
		require.NoError(t, r.err)
		assert.Contains(t, lastResults(t, server), "written\nmore\nwritten\nwritten\nwritten")
	}, claude)
}

const onePage = `%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>>endobj
trailer<</Root 1 0 R>>
%%EOF
`

func TestClaudeCodeGoesOnAfterReadingAPDF(t *testing.T) {
	each(t, func(t *testing.T, p program) {
		server := modeltest.Start(t, modeltest.Turns(modeltest.Call("Read", files{"file_path": "spec.pdf"}), modeltest.Say("Done.")))
		env, a := p.withKey(t, server)
		r := runJob(t, a, env, job.KindAsk, "", files{"spec.pdf": onePage})
		require.NoError(t, r.err)
		assert.Equal(t, "Done.", r.Answer)
		assert.True(t, server.Requests()[1].Contains("its cost cannot be known"))
	}, claude)
}

func TestClaudeCodeTakesARefusalToNoOtherModel(t *testing.T) {
	each(t, func(t *testing.T, p program) {
		server := modeltest.Start(t, modeltest.Turns(modeltest.Reply{Text: "No.", Stop: model.StopRefused, Category: "cyber"}))
		env, a := p.withKey(t, server)
		r := runJob(t, a, env, job.KindWork, "", files{"a": ""})
		require.NoError(t, r.err)
		assert.Equal(t, fault.Model, r.Origin)
		assert.NotContains(t, r.log.String(), "no known price")
	}, claude)
}
