import threading

import gepa
import pytest
from gepa.lm import LM
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionProposal, StatelessReflectionLM
from gepa.utils import MaxCandidateProposalsStopper

import gepa_tui
from gepa_tui import LLMSession, make_session_lm, optimize
from gepa_tui.journal.folder import RunFolder
from gepa_tui.journal.reader import JournalReader
from tests.bridge.world import chance, task
from tests.rig import LM_MODEL, PRICE


def growing(**more):
    """Every longer text is better, so each proposal's parent is the one before."""
    given = task(train=30, candidate_selection_strategy="current_best", **more)
    given["adapter"].score = lambda candidate, example: len(candidate["part0"]) / 1000
    return given


def extend(candidate, dataset, components):
    return {name: f"{candidate[name]} {chance(dataset):.6f}" for name in components}


def length_of_history(prompt):
    return str(1 if isinstance(prompt, str) else len(prompt))


@pytest.mark.parametrize("where", ["argument", "adapter"])
def test_a_plain_proposer_runs_on_the_callers_thread_as_in_gepa_and_needs_no_model(where):
    threads = set()

    def propose(*job):
        threads.add(threading.current_thread())
        return extend(*job)

    def candidates(run):
        given = task(reflection_lm="openai/never-called", stop_callbacks=MaxCandidateProposalsStopper(6))
        if where == "adapter":
            given["adapter"].propose_new_texts = propose
        return run(**given, custom_candidate_proposer=propose if where == "argument" else None).candidates

    assert candidates(optimize) == candidates(gepa.optimize) and threads == {threading.current_thread()}


class Model:
    def __call__(self, prompt):
        return length_of_history(prompt)


def through(ask):
    return lambda candidate, dataset, components: {"part0": f"{candidate['part0']} {ask('Go on.')}"}


def asking_for_the_model():
    return length_of_history, lambda c, d, n, reflection_lm: through(reflection_lm)(c, d, n)


def asking_for_the_session():
    return length_of_history, lambda c, d, n, *, session: through(session.send)(c, d, n)


def asking_for_the_manager():
    return length_of_history, lambda c, d, n, session_manager=None: through(session_manager.select().send)(c, d, n)


def closing_over_an_object():
    return (model := Model()), through(lambda prompt: model(prompt))


def closing_over_a_session_lm():
    return (model := make_session_lm(LLMSession(length_of_history))), through(model)


def closing_over_a_session():
    return (session := LLMSession(length_of_history)), through(lambda prompt: session.send(prompt))


@pytest.mark.parametrize(
    "make",
    [
        asking_for_the_model,
        asking_for_the_session,
        asking_for_the_manager,
        closing_over_an_object,
        closing_over_a_session_lm,
        closing_over_a_session,
    ],
)
def test_a_proposer_gets_its_proposals_session(make):
    def best(strategy):
        model, proposer = make()
        given = growing(reflection_lm=model, custom_candidate_proposer=proposer)
        return optimize(**given, session_strategy=strategy, max_proposals=3).best_candidate["part0"]

    assert (best("parent_linked"), best("reset")) == ("seed0 1 3 5", "seed0 1 1 1")


def test_a_manager_can_move_the_proposal_to_another_candidates_session():
    def propose(candidate, dataset, components, session_manager):
        return through(session_manager.select(0).send)(candidate, dataset, components)

    given = growing(reflection_lm=length_of_history, custom_candidate_proposer=propose)
    assert optimize(**given, session_strategy="parent_linked", max_proposals=3).best_candidate["part0"] == "seed0 1 1 1"


def test_concurrent_proposals_that_close_over_one_model_each_get_their_own_session(server, clean_env, tmp_path):
    server.script = lambda request: f"{request.prompt.split()[0]}/{len(request.messages)}"
    lm, together = LM(LM_MODEL, price=PRICE), threading.Barrier(3)

    def propose(candidate, dataset, components):
        together.wait()
        mark = f"{chance(dataset):.6f}"
        assert [lm(mark), lm(mark)] == [f"{mark}/1", f"{mark}/3"]
        return extend(candidate, dataset, components)

    given = growing(
        reflection_lm=lm, custom_candidate_proposer=propose, sampling_strategy=gepa_tui.SameParentSampling(3)
    )
    assert optimize(**given, session_strategy="parent_linked", max_proposals=3, run_dir=tmp_path).num_candidates == 4
    with JournalReader(RunFolder(tmp_path)) as journal:
        assert journal.view().cost_usd == pytest.approx(server.usd)
    assert lm("afterwards") == "afterwards/1"


def test_a_proposer_that_swallows_errors_cannot_spend_past_the_cap(server, clean_env):
    server.script = "word " * 1000

    def propose(candidate, dataset, components, reflection_lm):
        for _ in range(50):
            try:
                reflection_lm("Go on.")
            except Exception:
                continue
        return extend(candidate, dataset, components)

    limit = 3 * LLMSession(LM_MODEL, price=PRICE).harness.estimate_usd(3000, 1000)
    optimize(**growing(reflection_lm=LM(LM_MODEL, price=PRICE), custom_candidate_proposer=propose), max_usd=limit)
    assert 0 < server.usd <= limit


class Counting:
    """Returns a successor, as a stateful strategy does."""

    def __init__(self, count=0):
        self.count = count

    def reflect(self, candidate, dataset, components):
        return ReflectionProposal({"part0": f"{candidate['part0']} {self.count}"}), type(self)(self.count + 1)


def test_a_strategys_successor_is_used_and_resumed(tmp_path):
    for proposals in (2, 4):
        given = growing(reflection_lm=None, reflection_strategy=Counting())
        result = optimize(**given, max_proposals=proposals, run_dir=tmp_path)
    assert result.best_candidate["part0"] == "seed0 0 1 2 3"


@pytest.mark.parametrize("fails", [False, True])
def test_reflect_many_gets_a_whole_round_and_reflect_gets_a_failed_one(fails):
    sizes = []

    class Batched(Counting):
        def reflect_many(self, jobs):
            sizes.append(len(jobs))
            return [(ReflectionProposal(extend(*job)), self) for job in jobs][fails:]

    given = growing(reflection_strategy=Batched(), sampling_strategy=gepa_tui.PxNSampling(2, 2))
    result = optimize(**given, max_proposals=8)
    assert sizes == [4, 4] and result.num_candidates == 9 and (result.candidates[1]["part0"] == "seed0 0") == fails


def test_gepas_own_strategy_gets_sessions_through_the_model_that_it_holds():
    class Fenced:
        def __call__(self, prompt):
            return f"```\n{'x' * 9 * int(length_of_history(prompt))}\n```"

    given = growing(reflection_lm=(model := Fenced()), reflection_strategy=StatelessReflectionLM(model))
    assert optimize(**given, session_strategy="fork", max_proposals=2).best_candidate["part0"] == "x" * 27


def test_a_proposer_that_closes_over_its_agent_gets_the_agents_forks(server, claude_code):
    server.script = lambda request: str([role for role, _ in request.messages].count("assistant"))
    agent = gepa_tui.CodingAgent("claude_code", claude_code)
    given = growing(
        reflection_lm=agent, custom_candidate_proposer=through(lambda text: agent.create_session().send(text))
    )
    assert optimize(**given, max_proposals=2).best_candidate["part0"] == "seed0 0 1"


def test_without_a_strategy_a_session_lm_grows_the_users_own_session():
    session = LLMSession(lambda messages: f"```\n{'x' * 9 * len(messages)}\n```")
    optimize(**growing(reflection_lm=make_session_lm(session)), max_proposals=3)
    assert len(session.history) == 6


def test_the_pipeline_works_with_a_proposer_that_cannot_fold():
    given = growing(custom_candidate_proposer=extend)
    result = optimize(**given, schedule="pipeline", max_metric_calls=200)
    assert result.num_candidates > 2 and result.total_metric_calls == given["adapter"].calls <= 200


def test_ctrl_c_inside_a_proposer_saves_the_run(tmp_path):
    interruptions = [KeyboardInterrupt]

    def propose(candidate, dataset, components):
        if candidate["part0"] != "seed0" and interruptions:
            raise interruptions.pop()
        return extend(candidate, dataset, components)

    given = growing(custom_candidate_proposer=propose, max_proposals=3, run_dir=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        optimize(**given)
    assert optimize(**given).num_candidates == 4 and given["adapter"].calls == 8 + 3 * 14
