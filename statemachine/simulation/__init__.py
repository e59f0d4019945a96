"""What an agent would do next, found by running the kernel on copies of it."""
