"""Claw3D Studio: its standup meeting and task board."""
