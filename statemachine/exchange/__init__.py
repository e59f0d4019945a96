"""Definitions to and from other formats. What a target cannot express is reported as a loss."""
