import pytest

from gepa_tui import (
    AlwaysFork,
    AlwaysReset,
    BestScore,
    LLMSession,
    ParentLinked,
    RandomStrategy,
    RoundRobin,
    SessionManager,
    make_session_lm,
)


def manager_with_history(strategy):
    """Candidates 1, 2 and 3, each made by a session that was told its number. The best is 2."""
    manager = SessionManager(create=lambda: LLMSession(lambda messages: "ok"), strategy=strategy)
    for index, score in ((1, 0.1), (2, 0.9), (3, 0.5)):
        session = manager.create()
        session.send(f"c{index}")
        manager.observe(index, accepted=True, val_score=score, session=session)
    return manager


def told(session):
    return [message["content"] for message in session.history if message["role"] == "user"]


@pytest.mark.parametrize(
    ("strategies", "histories"),
    [
        ((AlwaysFork(), "fork"), [["c3"], ["c3"], ["c3"]]),
        ((AlwaysReset(), "reset", "none", RandomStrategy(0.0)), [[], [], []]),
        ((RandomStrategy(1.0),), [["c3"], ["c3"], ["c3"]]),
        ((RoundRobin(), "round_robin"), [["c3"], [], ["c3"]]),
        ((ParentLinked(), "parent_linked"), [["c1"], [], ["c2"]]),
        ((BestScore(), "best_score"), [["c2"], ["c2"], ["c2"]]),
    ],
)
def test_what_each_strategy_goes_on_from(strategies, histories):
    for strategy in strategies:
        manager = manager_with_history(strategy)
        assert [told(manager.select(parent)) for parent in (1, 0, 2)] == histories


def test_only_accepted_candidates_are_stored():
    manager = manager_with_history("fork")
    manager.select(3).send("lost")
    manager.observe(candidate_idx=None, accepted=False)
    make_session_lm(manager.select(3))("won")
    manager.observe(candidate_idx=7, accepted=True, val_score=0.87)
    assert list(manager.sessions) == [1, 2, 3, 7]
    assert (told(manager.sessions[7].session), manager.sessions[7].val_score) == (["c3", "won"], 0.87)


def test_a_session_in_use_is_not_lent_twice():
    class SameEveryTime:
        def select(self, ctx):
            return ctx.sessions[1].session

    manager = manager_with_history(SameEveryTime())
    first, second = manager.select(1), manager.select(1)
    assert first.session_id != second.session_id
    with pytest.raises(ValueError, match="2 sessions are in use"):
        manager.observe(4, accepted=True)


@pytest.mark.parametrize(
    ("strategy", "message"),
    [("forks", "Did you mean 'fork'"), (AlwaysFork, r"write AlwaysFork\(\)"), (42, r"select\(ctx\); got int")],
)
def test_a_wrong_strategy_is_named(strategy, message):
    with pytest.raises((TypeError, ValueError), match=message):
        manager_with_history(strategy)


def test_a_strategy_must_return_a_session():
    class Forgetful:
        def select(self, ctx):
            return ctx.sessions[1]

    with pytest.raises(TypeError, match=r"Forgetful\.select returned SessionRecord"):
        manager_with_history(Forgetful()).select(1)
