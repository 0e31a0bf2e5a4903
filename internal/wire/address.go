package wire

import "github.com/muster/muster/tier"

// BaseURL returns the model's own, or else that of its region of a cloud. It is
// empty for the provider's own service. The SDKs would ask the environment.
func BaseURL(m tier.Model) string {
	switch {
	case m.BaseURL != "":
		return m.BaseURL
	case m.Cloud == tier.Bedrock && m.Provider == tier.Anthropic:
		return "https://bedrock-runtime." + m.Region + ".amazonaws.com"
	case m.Cloud == tier.Bedrock:
		return "https://bedrock-runtime." + m.Region + ".amazonaws.com/openai/v1"
	case m.Cloud != tier.Vertex:
		return ""
	case m.Region == "global":
		return "https://aiplatform.googleapis.com"
	case m.Region == "us", m.Region == "eu":
		return "https://aiplatform." + m.Region + ".rep.googleapis.com"
	}
	return "https://" + m.Region + "-aiplatform.googleapis.com"
}
