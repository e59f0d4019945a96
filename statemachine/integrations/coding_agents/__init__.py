"""Claude Code, Codex and Gemini CLI, by their hooks."""
