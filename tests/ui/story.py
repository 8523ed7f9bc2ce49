"""Journals written by script, with a fixed clock. All of their text and scores are made up."""

import random

from gepa_tui.journal import events as e
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.records import TurnRecord
from gepa_tui.journal.writer import JournalWriter

START = 1_800_000_000.0
HOSTILE = "[/bold] list[int] \x1b[31mred\x1b]0;title\x07 → 日本語"
REFLECTORS = [
    e.ReflectorInfo("claude_code:sonnet", "claude_code", "sonnet", "subscription"),
    e.ReflectorInfo("lm:openai/gpt-5", "lm", "openai/gpt-5", "key"),
]
SEED = "You solve competition maths problems.\nGive the answer. Be brief.\n\nOutput format:\nPlain text."
STEPS = SEED.replace("Give the answer. Be brief.", "Work step by step, then give the answer.")
CHECKED = STEPS.replace("give the answer.", "check the result by substituting it back into the constraints.")
FORMAT = CHECKED.replace("Plain text.", "End with one line holding only the integer.\nNever put a fraction on it.")
COPIED = "the sum of all positive integers n such that n divides 2024"


class Scribe:
    """Writes what an engine would, and holds the run's lock until it is closed."""

    def __init__(self, path, val_size=24, minimise=False, **settings):
        self.folder = RunFolder(path)
        self.folder.create()
        self._lock = self.folder.claim()
        self.journal = JournalWriter(self.folder)
        self.now, self.val_size = START, val_size
        self.calls = self.proposals = self.sessions = self.turns = 0
        self.pool = []
        self._random = random.Random(0)
        limits = e.Settings(**{"metric_calls": 600, "usd": 10.0, "schedule": "pipeline"} | settings)
        self.emit(e.RunStarted("aime", {"prompt": SEED}, 90, val_size, 30, {}, "Get the right integer.", minimise))
        self.emit(e.WorkerStarted(4242, limits), e.SettingsChanged(limits, REFLECTORS))
        self.emit(e.ProposalStarted(0, "seed", []), e.ProposalAdvanced(0, "validating"))
        for split in ("train", "val"):
            for position in range(val_size):
                self.journal.add_example(
                    split, position, f"Find the last two digits of {position + 7} to the power 2024."
                )

    def emit(self, *events, seconds=1):
        self.now += seconds
        for event in events:
            self.journal.append(event, self.now)

    def commit(self):
        agents = [
            e.AgentSample(REFLECTORS[0].label, 5100 + n, state, 190 << 20) for n, state in enumerate(["busy", "idle"])
        ]
        spent = {
            "usd": 0.21 * self.turns,
            "priced_turns": self.turns,
            "priced_calls": self.calls,
            "tokens": 9000 * self.turns,
        }
        self.emit(e.Metered(self.calls, seconds=self.now - START, agents=agents, **spent), seconds=0)
        self.journal.commit()

    def close(self):
        self.journal.commit()
        self.journal.close()
        self._lock.release()

    def session(self, parent=None, origin="fork", by="strategy", inherited=0, reflector=0):
        self.sessions += 1
        info, name = REFLECTORS[reflector], f"s{self.sessions}"
        origin = origin if parent else "new"
        self.emit(e.SessionOpened(name, origin, by, info.label, info.harness, parent, inherited))
        return name

    def begin(self, parents, session=None, kind="mutation", **details):
        self.proposals += 1
        number = self.proposals
        self.emit(e.ProposalStarted(number, kind, parents, session=session, **details))
        self.emit(e.ProposalSampled(number, number, [1, 2, 3]), e.ProposalAdvanced(number, "reflecting"))
        return number

    def evaluate(self, number, stage, scores, first=0):
        self.calls += len(scores)
        for slot, score in enumerate(scores):
            shown = ("So the answer is 76.", "Correct." if score else "Expected 01, but the reply ends on a fraction.")
            self.journal.add_rollout((number, stage, slot), first + slot, score, shown, None, None)

    def write(self, number, session, text, copied=()):
        if session:
            self.turns += 1
            reply = f"Two of three failures had the right working but the wrong ending.\n```\n{text}\n```"
            activity = [
                ("tool", "read feedback.md"),
                ("thinking", "The grader reads only the last line."),
                ("text", reply),
            ]
            self.journal.add_turn(self.turns, TurnRecord(f"Improve this prompt for p{number}.", reply, activity))
            self.journal.drop_deltas(session)
            taken = e.TurnTaken(self.turns, session, number, 41.0, 8200, 800, 6000, 4000 + 900 * self.turns, 0.21)
            self.emit(taken, seconds=41)
        self.emit(e.ProposalDrafted(number, {"prompt": text}, list(copied)), e.ProposalAdvanced(number, "child"))

    def test(self, number, after):
        self.evaluate(number, "parent", [0.0, 1.0, 0.0], first=1)
        self.evaluate(number, "child", after, first=1)
        self.emit(e.ProposalScored(number, [0.0, 1.0, 0.0], after))

    def scores(self, right):
        """Easy examples tend to be solved first."""
        order = sorted(range(self.val_size), key=lambda at: at * 7 % self.val_size + self._random.uniform(0, 9))
        solved = set(order[:right])
        return [float(at in solved) for at in range(self.val_size)]

    def accept(self, number, scores):
        self.emit(e.ProposalAdvanced(number, "validating"))
        self.evaluate(number, "val", scores)
        self.commit()
        self.emit(e.CandidateAdded(len(self.pool), number, scores, self.calls), seconds=9)
        self.emit(e.ProposalFinished(number, "accepted", "It beat its parent on the minibatch."))
        self.pool.append(number)

    def propose(self, parents, session, text, right=None, copied=(), **details):
        """It joins the pool with this many `right`, or else stays open after its minibatch."""
        number = self.begin(parents, session, **details)
        self.write(number, session, text, copied)
        self.test(number, [1.0, 1.0, 0.0])
        if right is not None:
            self.accept(number, self.scores(right))
        return number


def tell(path):
    """A live run with one of everything, and three reflections in flight."""
    run = Scribe(path, session_strategy="parent_linked")
    run.accept(0, run.scores(9))
    run.propose([0], s1 := run.session(), STEPS, 12)
    run.propose([0], run.session(reflector=1), SEED + f"\n{HOSTILE}", 11)
    run.propose([1], s3 := run.session(s1, inherited=1), CHECKED, 15)
    lost = run.propose([3], run.session(s3, inherited=2), CHECKED + "\nThink hard.")
    run.emit(e.ProposalFinished(lost, "rejected", "It scored no more than its parent on the minibatch."))
    raced = run.propose([2], None, SEED + "\nGuess.", kind="edit", by="user")
    run.evaluate(raced, "val", [0.0] * 6 + [1.0] * 2)
    run.emit(e.ProposalFinished(raced, "raced", "After 8 examples it could no longer catch c3."))
    s5 = run.session(s3, by="user", inherited=2)
    run.propose(
        [3], s5, f"{FORMAT}\nFor {COPIED}, factor first.", 19, [COPIED], by="user", hint="Fix the output format."
    )
    run.propose([3, 2], None, CHECKED + "\nUse both.", 16, kind="merge")
    folded = run.propose([4], run.session(s5, inherited=3), FORMAT + "\nList the cases.")
    run.emit(e.ProposalFinished(folded, "folded", "Folded into p9."))
    run.propose(
        [4], s7 := run.session(s5, inherited=3), FORMAT + "\nList every case.", 18, kind="fold", sources=[folded]
    )
    run.emit(e.FrontChanged([2, 4, 6]), e.NoteChanged("The grader cannot parse fractions."))
    run.emit(e.Noticed("The validation set is small: differences under 0.1 may be noise."))
    run.begin([6], writing := run.session(s7, inherited=4))
    run.journal.add_delta(writing, "tool", "read feedback.md")
    run.journal.add_delta(writing, "thinking", "The remaining failures are geometry.")
    run.journal.add_delta(writing, "text", "The model assumes a right angle that was never given. I will add a step")
    testing = run.begin([4], reset := run.session(s5, "reset", "user"), by="user")
    run.write(testing, reset, FORMAT + "\nCheck edge cases.")
    run.evaluate(testing, "parent", [0.0, 1.0, 0.0], first=1)
    run.evaluate(testing, "child", [1.0, 1.0], first=1)
    waiting = run.begin([2], limited := run.session("s2", inherited=1, reflector=1))
    run.emit(e.TurnFailed(limited, waiting, "Rate limited (429). Retry 2 of 5.", retry_at=run.now + 15))
    run.folder.log.write_text(f"loading 90 problems\n\x1b[32mgrader ready\x1b[0m\n 10%\r 100%\n{HOSTILE}\n")
    run.commit()
    return run


def conclude(run):
    run.emit(e.HeldOutScored(0, [1.0] * 11 + [0.0] * 19), e.HeldOutScored(4, [1.0] * 23 + [0.0] * 7))
    run.emit(e.RunEnded("finished", "The budget of 600 metric calls is used up."))
    run.close()
