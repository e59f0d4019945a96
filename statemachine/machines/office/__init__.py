"""What reads an office: routing and the bulletin."""
