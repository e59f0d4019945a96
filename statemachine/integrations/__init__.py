"""Other programs' protocols to our events, and back."""
