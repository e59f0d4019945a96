"""Typed calls over an engine that runs the attention machine. No rule is decided here."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from statemachine.errors import InputError, StepError
from statemachine.runtime.engine import Engine
from statemachine.runtime.result import Result
from statemachine.times import DurationLike, parse_duration

Surface = Literal["text", "voice"]
# Takes the context, the speaker and their words.
Classifier = Callable[[str, str, str], bool]


class Turn(NamedTuple):
    """The decision about one message or utterance.

    `path` says whether to answer now, later or not at all, and `reason` says why. `context` is a
    line for the model's prompt. `interrupt` and `playback` say what to do with the bot's speech.
    """

    path: Literal["immediate", "ambient", "refused"]
    reason: str
    context: str
    interrupt: bool
    playback: Literal["listen", "pause", "resume", "skip", "stop"] | None


class Attention:
    """Decides which messages and utterances are meant for the bot, before any model call.

    `admits` and `interrupts` are optional classifiers, which take the context, the speaker and the
    text. `admits` can reject a voice turn that is only presumed to be for the bot. `interrupts`
    decides whether speech may interrupt the bot. Each is called only when its answer matters, and
    with no lock held.
    """

    def __init__(
        self,
        engine: Engine,
        *,
        admits: Classifier | None = None,
        interrupts: Classifier | None = None,
    ) -> None:
        if not isinstance(engine, Engine) or "turn" not in engine.definition.outputs:
            raise InputError("this takes an engine, as in Attention(Engine(load('attention')))")
        self.engine = engine
        self._classifiers = {"admission": admits, "interrupt": interrupts}
        self._classifies = admits is not None or interrupts is not None

    def text(
        self,
        context: str,
        author: str,
        text: str,
        *,
        mention: bool = False,
        reply_to_bot: bool = False,
        from_bot: bool = False,
        continues_voice: bool = False,
        thread: str | None = None,
        addressed_to: str | None = None,
    ) -> Turn:
        """Decides about a text message. Do not pass the bot's own; `from_bot` marks another's."""
        data: dict[str, object] = {"author": author, "text": text}
        # Most messages have none of these, and a field left out costs nothing to check.
        if mention or reply_to_bot or from_bot or continues_voice:
            data["mention"], data["reply_to_bot"] = mention, reply_to_bot
            data["from_bot"], data["continues_voice"] = from_bot, continues_voice
        if thread is not None:
            data["thread"] = thread
        if addressed_to is not None:
            data["addressed_to"] = addressed_to
        return self._turn(self.engine.send(context, "text.message", data))

    def replied(self, context: str, to: str, *, thread: str | None = None) -> None:
        """Reports that the bot answered someone in text, so that their follow-ups are accepted."""
        data = {"to": to} if thread is None else {"to": to, "thread": thread}
        self.engine.send(context, "text.replied", data)

    def voice(
        self, context: str, speaker: str, text: str, *, started_ago: DurationLike = 0
    ) -> Turn:
        """Decides about a voice transcript. `started_ago` is how long ago the speech began."""
        data: dict[str, object] = {"speaker": speaker, "text": text, "started_ago": started_ago}
        if not self._classifies:
            return self._turn(self.engine.send(context, "voice.turn", data))
        result = self.engine.send(context, "voice.turn", data | {"verdict": "ask"})
        for asked in result.outputs:
            if asked.output == "classify":
                classifier = self._classifiers[asked.data["classifier"]]
                allowed = classifier is None or classifier(context, speaker, text)
                # The time that the classifier took counts towards how long ago speech began.
                waited = max(0, self.engine._alarm.time() / 1000 - asked.at.timestamp())
                data["started_ago"] = parse_duration(started_ago) / 1000 + waited
                data["verdict"] = "allow" if allowed else "deny"
                result = self.engine.send(context, "voice.turn", data)
        return self._turn(result)

    def surface_thought(self, context: str, surface: Surface) -> bool:
        """Asks whether the bot may now share its held thought. Post or speak it only if True."""
        result = self.engine.send(context, "thought.surfaced", {"surface": surface})
        return bool(_last(result, "thought")["outcome"] == "surfaced")

    def _turn(self, result: Result) -> Turn:
        turn = _last(result, "turn")
        line = self.engine.definition.reasons[turn["reason"]]
        if turn["cue"]:
            line = f"{line} {turn['cue']}"
        return Turn(turn["path"], turn["reason"], line, turn["interrupt"], turn["playback"])


def _last(result: Result, name: str) -> Mapping[str, Any]:
    """The event's own output. Those of timers that were due come before it."""
    for output in reversed(result.outputs):
        if output.output == name:
            return output.data
    raise StepError(f"the machine answered with no '{name}' output")
