"""What an edit changes in meaning."""
