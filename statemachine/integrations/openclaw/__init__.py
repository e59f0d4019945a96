"""The OpenClaw gateway protocol, which Claw3D's demo and Hermes adapters also speak."""
