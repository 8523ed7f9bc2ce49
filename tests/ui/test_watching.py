"""Reading a run: the scripted journal, through real key presses and clicks."""

import random

import pytest
from textual import events

from gepa_tui.journal import events as e
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.writer import JournalWriter
from gepa_tui.ui.actions import ACTIONS
from tests.ui.driving import NARROW, WIDE, using
from tests.ui.story import COPIED, FORMAT, HOSTILE, SEED, Scribe


def row_of(user, text):
    return next(row for row in user.rows if text in row)


async def test_the_first_screen_shows_meters_trees_and_every_reflection_in_flight(story):
    async with using(story.folder) as user:
        await user.sees("RUNNING", "best c4 0.792 +0.417", "/$10.00", "at the calls limit", "on a subscription")
        await user.sees("merge +c2", "fold of 1", "fork@2 by you", "! copied")
        await user.sees("▸ read feedback.md", "┆ The remaining failures", "assumes a right angle")
        await user.sees("testing 2/3", "retry in 14s", "Rate limited (429)")
        assert "× p4 " not in user.text
        await user.press(".")
        await user.sees("× p4 ", "rejected")


async def test_a_candidate_selects_its_session_and_a_session_its_candidate(story):
    async with using(story.folder) as user:
        assert user.run.sessions.cursor == "s5"
        await user.press("2", "g")
        await user.sees("s1…s3", "fork of s1 at turn 1, by the strategy")
        assert user.view.proposals[user.run.candidates.cursor].candidate == 3
        await user.press("j")
        assert user.view.proposals[user.run.candidates.cursor].outcome == "rejected"


async def test_diffs_against_the_parent_the_seed_and_a_mark(story):
    async with using(story.folder) as user:
        await user.sees("vs c3", "- Plain text.")
        await user.press("d")
        await user.sees("vs c0", "- Give the answer. Be brief.")
        await user.click("c1 ")
        await user.press("m", "b")
        await user.sees("vs c1", "against the mark c1")
        spans = [span for paragraph in user.run.detail.page.paragraphs for span in paragraph.spans]
        assert ("give", "removed-word") in spans
        assert (COPIED, "added copied") in spans


async def test_each_way_to_lose_is_explained(story):
    async with using(story.folder) as user:
        await user.press(".", "g")
        await user.click("p5 ")
        await user.sees("0.250 on only 8 of 24 examples", "could no longer catch c3")
        await user.click("p4 ")
        await user.click("Why")
        await user.sees("no more than its parent", "Two of three failures", "Improve this prompt for p4.")


async def test_the_grid_opens_into_input_output_and_feedback(story):
    async with using(story.folder) as user:
        await user.click("Grid")
        await user.press("4", "g", "l", "l")
        await user.sees("digits of 9 to the power", "c0 scores")
        await user.opens("enter")
        await user.sees("So the answer is 76.", "Expected 01")


async def test_a_transcript_opens_at_the_chosen_turn(story):
    async with using(story.folder, NARROW) as user:
        await user.press("2", "enter", "k")
        await user.opens("enter")
        await user.sees("Transcript of s5", "Turn 2: prompt", "Improve this prompt for p3.")
        assert "Turn 1" not in user.text


async def test_agents_notes_log_and_warnings(story):
    async with using(story.folder) as user:
        await user.click("Agents")
        await user.sees("5100  busy", "190 MB", "billed to an API key", "4 accepted, 1 folded, 1 lost")
        await user.press("]")
        await user.sees("The grader cannot parse fractions.")
        await user.press("]")
        await user.sees(" grader ready", " 100%")
        assert " 10%" not in user.text
        with story.folder.log.open("a") as log:
            log.write("a later print")
        await user.sees("a later print")
        await user.click("1 warning")
        await user.sees("differences under 0.1 may be noise")


async def test_hostile_text_stays_text_everywhere(story):
    literal = "[/bold] list[int] ␛[31mred␛]0;title� → 日本語"
    story.journal.add_delta("s8", "tool", HOSTILE)
    story.emit(e.NoteChanged(HOSTILE), e.Paused(HOSTILE, "engine"), e.HintGiven(HOSTILE), e.Noticed(HOSTILE))
    story.commit()
    async with using(story.folder, (200, 50)) as user:
        await user.click("c2 ")
        await user.sees(f"+ {literal}", f"▸ {literal}", f"▌{literal}")
        for key in [*"]" * 9, "!"]:
            await user.press(key)
            assert not {"\x1b", "\x07"} & set(user.text)
        await user.press("escape", "y")
        assert user.app.clipboard == f"{SEED}\n{HOSTILE}"


async def test_new_events_move_neither_the_cursor_nor_the_scroll_position(story):
    story.journal.add_delta("s8", "text", "".join(f"\nline {number}" for number in range(40)))
    story.commit()
    async with using(story.folder) as user:
        await user.press("5", "g", "1", "b", "]", "]", "4", "j")
        pane, page, tree = user.run.live.panes[0], user.run.detail.page, user.run.candidates
        before = (tree.cursor, await user.find("c4 ! "), page.top, pane.top)
        for number in range(3):
            story.propose([0], None, f"{SEED} {number}", 22, kind="edit")
        story.journal.add_delta("s8", "text", "\nthe newest line")
        story.commit()
        await user.sees("best c7")
        assert (tree.cursor, await user.find("c4 ! "), page.top, pane.top) == before
        assert page.top == 1
        assert "the newest line" not in user.text
        await user.press("5", "G")
        story.journal.add_delta("s8", "text", "\nand one more")
        story.commit()
        await user.sees("the newest line", "and one more")


async def test_many_reflections_become_lines_and_the_cursor_stays_on_its_own(story):
    async with using(story.folder) as user:
        await user.press("6")
        for _ in range(5):
            story.begin([4], session := story.session())
            story.journal.add_delta(session, "text", f"words of {session}")
        story.commit()
        await user.sees("8 in flight", "words of s11", "words of s15")
        assert user.run.target.proposal == 11
        await user.press("z")
        await user.until(lambda: len(user.run.live.shown) == 8)


async def test_search_filters_a_list_and_finds_text(story):
    async with using(story.folder, NARROW) as user:
        await user.press("/")
        await user.type("list every case")
        await user.sees("1 found", "c6")
        assert "c3" not in user.text
        await user.press("enter", "enter", "]", "]", "/")
        await user.type("improve THIS")
        await user.sees("1 found", "Improve this prompt for p9.")
        await user.press("enter", "escape", "escape", "escape")
        await user.sees("c3", "merge")


async def test_text_is_copied_by_key_and_by_dragging(story):
    async with using(story.folder) as user:
        await user.press("y")
        assert user.app.clipboard == f"{FORMAT}\nFor {COPIED}, factor first."
        x, y = await user.find("End with one line")
        await user.pilot.hover(offset=(x, y))
        await user.pilot.mouse_down(offset=(x, y))
        await user.pilot.hover(offset=(x + 8, y + 1))
        await user.pilot.mouse_up(offset=(x + 8, y + 1))
        await user.press("y")
        assert user.app.clipboard.startswith("End with one line holding only the integer.\nNever pu")


async def test_a_candidate_is_written_to_a_new_file_only(story, project):
    async with using(story.folder) as user:
        await user.fill("w")
        await user.sees("Wrote c4-prompt.txt.")
        assert (project / "c4-prompt.txt").read_text().startswith(FORMAT)
        await user.fill("w")
        await user.sees("Not written", "File exists")


async def test_the_chart_has_three_axes(story):
    async with using(story.folder, NARROW) as user:
        await user.press("3")
        await user.sees(f"{story.calls} calls")
        await user.press("]")
        await user.sees("─ $1.68")
        await user.click("time  ━")
        await user.sees(f"─ {int(story.now - 1_800_000_000) // 60}m")
        await user.press("h")
        assert user.view.proposals[user.run.subject.proposal].candidate == 3


async def test_replay_steps_scrubs_plays_and_hides_the_future(finished):
    async with using(finished.folder) as user:
        await user.sees("FINISHED", "Held-out: seed 0.367, best 0.767", "c carry on")
        await user.press("R")
        await user.sees("REPLAY", "step 1/")
        assert "best c" not in user.text
        await user.press(*">>>")
        await user.sees("step 4/", "best c0 0.375", "Two of three failures")
        await user.pilot.click(offset=(60, 2))
        await user.sees("best c3")
        assert "c4" not in user.text
        await user.press("space")
        await user.sees("best c4")
        await user.press("escape")
        await user.sees("FINISHED", "vs c3")


@pytest.mark.parametrize("size", [WIDE, NARROW], ids=["pane", "line"])
async def test_a_replay_can_start_from_a_reflection_that_it_has_yet_to_reach(story, size):
    async with using(story.folder, size) as user:
        await user.press("5", "R")
        await user.sees("REPLAY", "step 1/")
        await user.press(*"}" * 6, "5")
        await user.sees("c1")
        await user.press(*"{" * 6)
        await user.sees("step 1/")


async def test_a_hidden_pane_does_not_draw_what_a_replay_has_taken_away(story):
    async with using(story.folder, NARROW) as user:
        await user.press("5")
        for action in ("zoom", "replay"):  # Both within one frame.
            user.run.action_do(action)
        await user.settle()
        await user.sees("REPLAY", "No reflection is in flight")


async def test_a_replay_ends_where_the_screen_was_when_it_began(story):
    async with using(story.folder) as user:
        unseen = story.begin([4])
        story.emit(e.ProposalAdvanced(unseen, "reflecting"))
        story.commit()
        user.run.action_do("earlier")
        await user.press(">")
        await user.until(lambda: user.run.feed.replay.is_caught_up and unseen in user.view.proposals)
        assert unseen not in user.run.feed.view.proposals


async def test_minimised_scores_and_crashes(tmp_path):
    run = Scribe(tmp_path / "run", val_size=2, minimise=True)
    run.accept(0, [-8.0, -12.0])
    run.emit(e.FailureScoreSet(-1e6))
    for text, scores in (("faster", [-4.0, -6.0]), ("broken", [None, -1.0])):
        run.accept(run.propose([0], None, text, kind="edit"), scores)
    run.commit()
    async with using(run.folder) as user:
        await user.sees("best c1 5.000 -5.000", "lower is better", "2 better, 0 worse")
        assert "crash" in row_of(user, "○ c2")
    run.close()


@pytest.mark.parametrize(
    ("event", "shown"),
    [
        (e.Paused("The provider answered 401.", "engine"), ("PAUSED", "answered 401.", "p continue")),
        (e.RunEnded("failed", "The evaluator returned NaN."), ("FAILED", "returned NaN.", "c resume")),
        (None, ("CRASHED", "The worker died.", "c resume")),
    ],
)
async def test_each_state_says_what_happened_and_what_to_press(story, event, shown):
    async with using(story.folder, NARROW) as user:
        if event:
            story.emit(event)
            story.commit()
        else:
            story.close()
        await user.sees(*shown)


async def test_a_worker_that_is_loading_and_then_refuses(tmp_path):
    folder = RunFolder(tmp_path / "run")
    folder.create()
    lock = folder.claim()
    with JournalWriter(folder) as journal:
        journal.append(e.WorkerLaunched())
        journal.commit()
        async with using(folder) as user:
            await user.sees("STARTING", "loading the task")
            await user.press(*"]" * 9, "f")
            await user.sees("There is no session yet.")
            journal.append(e.WorkerRefused("OPENAI_API_KEY is not set."))
            journal.commit()
            lock.release()
            await user.sees("FAILED", "could not start. OPENAI_API_KEY is not set.")


async def test_a_damaged_record_ends_the_screen_with_one_line(story):
    with story.journal._database as database:
        database.execute("UPDATE turns SET data = 'torn' WHERE id = 1")
    async with using(story.folder) as user:
        await user.click("c1 ")
        await user.press("]")
        user.app.post_message(events.Key("right_square_bracket", "]"))
        await user.until(lambda: user.app.failure)
    assert "is damaged" in str(user.app.failure)


async def test_help_lists_every_action(story):
    async with using(story.folder, (100, 70)) as user:
        await user.press("?")
        await user.sees(*(f"{action.key}  {action.meaning}" for action in ACTIONS.values()))


async def test_no_sequence_of_keys_and_sizes_breaks_the_screen(story):
    dice = random.Random(1)
    keys = [*"jkhlgG1234567[]zbdm.<>{}R", "enter", "escape", "tab", "space"]
    async with using(story.folder) as user:
        for _ in range(8):
            await user.press(*dice.choices(keys, k=10))
            await user.pilot.resize_terminal(*dice.choice([WIDE, NARROW, (20, 6), (100, 30)]))
        await user.pilot.resize_terminal(*WIDE)
        await user.press(*["escape"] * 4, "1", "b")
        await user.sees("RUNNING", "1 Candidates (7)")


async def test_the_legend_counts_only_the_rows_that_it_would_add(story):
    async with using(story.folder) as user:
        shown = len(user.run.candidates.keys)
        await user.sees(f"show {len(user.view.proposals) - shown} more")


async def test_a_paused_run_claims_no_work_and_no_ending(story):
    story.emit(e.ProposalAdvanced(story.begin([4]), "parent"))
    story.commit()
    async with using(story.folder, NARROW) as user:
        await user.sees("Running c4 on 3 examples", " left (")
        story.emit(e.Paused("Paused by the user.", "user"))
        story.commit()
        await user.sees("PAUSED", "Waiting for the run to continue")
        assert " left (" not in user.text


async def test_the_turn_to_fork_from_has_one_number(story):
    async with using(story.folder) as user:
        await user.opens("f")
        assert "turn 3" in row_of(user, "Keep up to") and "4/4" not in row_of(user, "Keep up to")


async def test_a_proposal_that_the_run_left_unfinished_does_not_look_busy(finished):
    async with using(finished.folder) as user:
        assert ("◌", "muted") in user.run.candidates.row(11, 80)
