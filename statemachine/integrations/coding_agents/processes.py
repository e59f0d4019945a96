"""What the operating system says of a session's process, which needs no hook to tell."""

from contextlib import suppress

import psutil

from statemachine.integrations.coding_agents.hook import runs_program
from statemachine.integrations.coding_agents.session import Session, Turn
from statemachine.integrations.tracker import APPROVAL


def is_alive(pid: int, program: str, heard: int) -> bool:
    """A process that is younger than the last hook, and is not the program, has reused its id."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return False
        is_younger = process.create_time() > heard / 1000 + 60
        return not is_younger or runs_program(process.cmdline(), program)
    except psutil.AccessDenied:
        return True
    except psutil.NoSuchProcess:
        return False


def notice_approved_commands(session: Session, pid: int) -> None:
    """Codex and Gemini CLI fire no hook at an approval, but the command becomes their child."""
    asking = [run for run in session if APPROVAL in run.waits.values()]
    if not asking:
        return
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children():
            with suppress(psutil.Error):
                for run in asking:
                    call = _call_of(child, run, session.state.program)
                    session.answer(run, run.wait_for(call or ""), approved=True)


def _call_of(child: psutil.Process, run: Turn, program: str) -> str | None:
    # A command that began earlier is in the background, or is a first try in the sandbox.
    if child.create_time() < run.asked / 1000 - 1:
        return None
    if program == "codex":
        return child.environ().get("CODEX_TOOL_CALL_ID")
    # Gemini CLI does not name the call, so this tells only if there is one.
    shells = [call for call, (tool, _) in run.calls.items() if tool == "run_shell_command"]
    is_shell = any("gemini-shell-" in word for word in child.cmdline())
    return shells[0] if is_shell and len(shells) == 1 else None
