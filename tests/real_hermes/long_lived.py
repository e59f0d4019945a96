"""Hermes in a process that outlives its turns, as its gateway does.

Each line of input names the profile for one turn, or answers a question.
"""

import sys

from gateway.run import _profile_runtime_scope
from hermes_cli.profiles import get_profile_dir
from run_agent import AIAgent

for line in sys.stdin:
    with _profile_runtime_scope(get_profile_dir(line.strip())):
        AIAgent(
            base_url=sys.argv[1],
            api_key="mock",
            provider="custom",
            model="mock-model",
            enabled_toolsets=["clarify"],
            quiet_mode=True,
            clarify_callback=lambda *_: sys.stdin.readline(),
        ).run_conversation("Hello")
