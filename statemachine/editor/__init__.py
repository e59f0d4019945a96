"""The language server. It learns the language from the loader, and has no rules of its own."""
