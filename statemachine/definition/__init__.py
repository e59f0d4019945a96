"""YAML to a checked, frozen `Definition`."""
