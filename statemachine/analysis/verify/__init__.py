"""`verify`: searches the real kernel for a way to break each of a definition's properties."""
