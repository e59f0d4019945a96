"""What reads an office: routing, the bulletin and appearances."""
