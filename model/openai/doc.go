// Package openai adapts OpenAI's two APIs, through its Go SDK. [Responses] is
// for OpenAI itself. [Chat] is chat completions, which Ollama, llama.cpp, vLLM,
// OpenRouter and many others serve. Neither reads OPENAI_* variables.
package openai
