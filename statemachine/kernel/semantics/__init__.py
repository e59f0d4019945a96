"""Which states a set of transitions exits and enters: SCXML's rules, and `transitions`."""
