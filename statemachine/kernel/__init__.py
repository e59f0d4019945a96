"""One agent, one step at a time. No clock, I/O or log. `step.py` states the rules."""
