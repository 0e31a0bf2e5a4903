package agent

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCodexIsGivenCertificatesOnlyWhereItWouldAskTheKeychain(t *testing.T) {
	assert.Equal(t, []string{"SSL_CERT_FILE=/private/etc/ssl/cert.pem"}, codexCertificates(CLIConfig{}, "darwin"))
	assert.Empty(t, codexCertificates(CLIConfig{Env: []string{"SSL_CERT_FILE=/mine.pem"}}, "darwin"))
	assert.Empty(t, codexCertificates(CLIConfig{}, "linux"))
}
