"""The office's table of states, read plainly: timestamps and a list of ifs, with no machine.

Times are whole seconds. It shares nothing with the engine or the YAML.
"""

LIMITS = {"intern": 1, "probation": 2, "contractor": 2, "employee": 3, "senior": 4, "lead": 6}
MINUTE = 60
PRESENCE = {
    "idle": "idle", "waiting": "idle", "meeting": "meeting",
    "working": "working", "focused": "working", "overloaded": "working",
    "blocked": "error", "error": "error",
}  # fmt: skip


class Office:
    def __init__(self, now):
        self.now = now
        self.tier, self.queued, self.linked, self.failed, self.unknown = (
            "employee",
            0,
            True,
            False,
            True,
        )
        self.runs, self.ended, self.subruns = {}, {}, set()
        # By kind and id: when each approval or question lapses, and the run that it ends with.
        self.asks = {}
        self.dependencies, self.blockers, self.meetings, self.qa = set(), set(), set(), []
        self.stretch_start = self.last_word = self.wait_start = self.meeting_start = now
        self.focus = self.strained = self.pressure = False
        self.cool_until = self.provider_until = self.override_until = self.signal_until = now
        self.cool_reason = self.override = self.signal = self.signal_confidence = None

    def deadlines(self):
        """Every time at which something could change by itself."""
        return [
            *(seen + 60 * MINUTE for seen in self.runs.values()),
            *(end for end, _ in self.asks.values()),
            *(failed + 60 * MINUTE for failed in self.qa),
            self.stretch_start + 2 * MINUTE,
            self.last_word + 10 * MINUTE,
            self.wait_start + 10 * MINUTE,
            self.meeting_start + 120 * MINUTE,
            *(self.cool_until, self.provider_until, self.override_until, self.signal_until),
        ]

    def move_to(self, now):
        """The caller stops at every deadline."""
        self.now = now
        if lost := [run for run, seen in self.runs.items() if now >= seen + 60 * MINUTE]:
            self.runs = {run: seen for run, seen in self.runs.items() if run not in lost}
            self.unknown = not self.runs
        self.asks = {key: ask for key, ask in self.asks.items() if ask[0] > now}
        if now >= self.meeting_start + 120 * MINUTE:
            self.meetings.clear()
        self._take_stock()

    def apply(self, event, data):
        family, _, verb = event.partition(".")
        getattr(self, f"_{family}")(verb, data)
        self._take_stock()

    def _take_stock(self):
        self.subruns &= self.runs.keys()
        if not self.runs:
            self.focus = self.strained = self.pressure = False
        self.strained |= bool(self.runs) and self._overloaded()
        if self.runs or self._pending() or self.blockers or self._overloaded() or self.failed:
            self.unknown = False

    def _has_ended(self, run):
        return run in self.ended and self.now < self.ended[run] + 10 * MINUTE

    def _run(self, verb, data):
        run, now = data["run"], self.now
        if self._has_ended(run):
            return
        self.last_word = now
        if verb in ("started", "progressed"):
            if not self.runs:
                self.stretch_start = now
            if run not in self.runs:
                self._error("cleared", None)
            self.runs[run] = now
            self.subruns |= {run} if "parent" in data else set()
            self.focus |= data.get("focus", False)
            return
        hard = self.strained or now >= self.stretch_start + 30 * MINUTE
        if list(self.runs) == [run] and hard:
            self.cool_until, self.cool_reason = now + MINUTE, "high_load"
        self.runs.pop(run, None)
        self.ended[run] = now
        self.asks = {key: ask for key, ask in self.asks.items() if ask[1] != run}
        self.failed |= verb == "failed" and not (run in self.subruns and self.runs)

    def _error(self, verb, data):
        if self.signal == "error" and data is not None:
            self.signal_until = self.now
        if self.failed:
            self.failed, self.cool_until, self.cool_reason = (
                False,
                self.now + MINUTE,
                "recent_failure",
            )

    def _approval(self, verb, data):
        self._ask(("approval", data["approval"]), verb == "requested", data)

    def _question(self, verb, data):
        self._ask(("answer", data["question"]), verb == "asked", data)

    def _ask(self, key, opens, data):
        if opens and not self._has_ended(data.get("run")):
            self._begin_wait()
            end, run = self.asks.get(key, (self.now + data.get("expires_in", 30 * MINUTE), None))
            self.asks[key] = end, data.get("run", run)
        elif not opens and self.asks.pop(key, None):
            self.last_word = self.now

    def _dependency(self, verb, data):
        if verb == "awaited":
            self._begin_wait()
            self.dependencies.add(data["dependency"])
        elif data["dependency"] in self.dependencies:
            self.dependencies.remove(data["dependency"])
            self.last_word = self.now

    def _begin_wait(self):
        if not self._pending():
            self.wait_start = self.now

    def _blocker(self, verb, data):
        (self.blockers.add if verb == "raised" else self.blockers.discard)(data["blocker"])

    def _agent(self, verb, data):
        self.tier = data.get("tier", self.tier)

    def _load(self, verb, data):
        self.queued = data.get("queued", self.queued)
        if data.get("context", 0) >= 0.9:
            self.pressure = True
        elif data.get("context", 1) < 0.8:
            self.pressure = False

    def _provider(self, verb, data):
        self.provider_until = self.now + 10 * MINUTE * (verb == "degraded")

    def _qa(self, verb, data):
        self.qa = [*self.qa, self.now] if verb == "failed" else []

    def _meeting(self, verb, data):
        if verb == "joined":
            if not self.meetings:
                self.meeting_start = self.now
            self.meetings.add(data["meeting"])
        elif verb == "left":
            self.meetings.discard(data["meeting"])

    def _override(self, verb, data):
        self.override = data.get("state")
        self.override_until = self.now + data.get("expires_in", 60 * MINUTE) * (verb == "set")

    def _signal(self, verb, data):
        self.signal, self.signal_confidence = data["state"], data.get("confidence", 1.0)
        self.signal_until = self.now + data.get("expires_in", 2 * MINUTE)

    def _link(self, verb, data):
        self.linked = verb == "restored"

    def _pending(self):
        return bool(self.asks or self.dependencies)

    def _overloaded(self):
        own = len(self.runs.keys() - self.subruns)
        return own > LIMITS[self.tier] or self.queued > 10 or self.pressure

    def needs_person(self):
        kinds = {kind for kind, _ in self.asks}
        holding = {"error": self.failed, "blocker": self.blockers}
        holding |= {kind: kind in kinds for kind in ("approval", "answer")}
        signal = self.signal if self.now < self.signal_until else None
        signalled = {"error": "error", "blocked": "blocker"}.get(signal)
        return next((kind for kind, holds in holding.items() if holds), signalled)

    def view(self):
        """The state, reason, confidence, presence and what a person is needed for."""
        now = self.now
        silent = bool(self.runs) and now >= self.last_word + 10 * MINUTE
        wait = "approval_pending" if self.asks else "dependency_wait"
        recent_qa = sum(now < failed + 60 * MINUTE for failed in self.qa)
        rows = [
            (self.failed, "error", "recent_failure", 1),
            (self.meetings, "meeting", "meeting_active", 1),
            (self.blockers, "blocked", "dependency_wait", 1),
            (self._pending() and now >= self.wait_start + 10 * MINUTE, "blocked", wait, 1),
            (self._pending(), "waiting", wait, 1),
            (now < self.override_until, self.override, "manual_override", 1),
            (now < self.signal_until, self.signal, "runtime_signal", self.signal_confidence),
            (self._overloaded(), "overloaded", "high_load", 1),
            (now < self.cool_until, "recovering", self.cool_reason, 1),
            (now < self.provider_until or recent_qa >= 3, "degraded", "recent_failure", 1),
            (silent, "degraded", "runtime_signal", 1),
            (
                self.runs and (self.focus or now >= self.stretch_start + 2 * MINUTE),
                "focused",
                "task_active",
                1,
            ),
            (self.runs, "working", "task_active", 1),
            (True, "idle", "unknown" if self.unknown else "runtime_signal", 1),
        ]
        state, reason, confidence = next(row[1:] for row in rows if row[0])
        confidence = min(confidence, 0.5 if silent or not self.linked else 1)
        presence = PRESENCE.get(state, "working" if self.runs else "idle")
        if state == "recovering" and reason in ("manual_override", "runtime_signal"):
            presence = "idle"
        return state, reason, confidence, presence, self.needs_person()
