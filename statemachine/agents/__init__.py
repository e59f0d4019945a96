"""What the shipped machines need beyond their YAML."""
