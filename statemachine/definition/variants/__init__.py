"""`extends`: a machine written as changes to another."""
