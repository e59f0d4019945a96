"""The released import paths of what is now in `statemachine.machines`."""
