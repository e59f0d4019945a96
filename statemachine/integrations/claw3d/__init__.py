"""Claw3D: reading its standup and task board, and showing our states on its avatars."""
