package tier

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
)

// The clouds that serve a provider's API, each with a login of its own.
const (
	Bedrock = "bedrock" // Amazon Bedrock
	Vertex  = "vertex"  // Google's Vertex AI
	Azure   = "azure"   // Azure OpenAI and Microsoft Foundry
)

var (
	// regionName is strict because a region becomes part of the host that gets the login.
	regionName  = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	projectName = regexp.MustCompile(`^[a-z0-9][a-z0-9.:-]*$`)
)

// ValidateCloud reports what is wrong with where m says that it is served.
func (m Model) ValidateCloud() error {
	switch m.Cloud {
	case "":
		if m.Region != "" || m.Project != "" {
			return errors.New("region and project are for a model with a cloud")
		}
		return nil
	case Bedrock:
		if !regionName.MatchString(m.Region) || m.Project != "" {
			return errors.New("a model on bedrock needs a region, such as us-east-1, and no project")
		}
	case Vertex:
		if !regionName.MatchString(m.Region) || !projectName.MatchString(m.Project) {
			return errors.New("a model on vertex needs a region, such as global or us-east5, and the id of a project")
		}
	case Azure:
		if m.BaseURL == "" || m.Region != "" || m.Project != "" {
			return errors.New("a model on azure needs a base_url, such as https://NAME.openai.azure.com/openai/v1 " +
				"or https://NAME.services.ai.azure.com/anthropic, and no region or project")
		}
	default:
		return fmt.Errorf("cloud is %q: use %s, %s or %s", m.Cloud, Bedrock, Vertex, Azure)
	}
	if m.Local {
		return errors.New("a model on a cloud is not local")
	}
	if u, err := url.Parse(m.BaseURL); err == nil && u.Scheme == "http" && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return errors.New("base_url gets the cloud's login, so it must be https")
	}
	return nil
}
