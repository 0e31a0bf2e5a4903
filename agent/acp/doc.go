// Package acp drives any program that speaks the Agent Client Protocol, such as
// Gemini CLI (gemini --acp) or opencode (opencode acp), as an [agent.Agent].
package acp
