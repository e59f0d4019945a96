"""An OpenClaw gateway. Start at `translator`, to which `observer` and `relay` bring frames."""
