import pytest

from gepa_tui.engine.entry import run_problem
from gepa_tui.errors import InputError
from harnesses import SessionError
from tests.rig import LM_MODEL, PRICE, Reply, in_order
from tests.task.building import TASK, evaluate, job_of, problem_of

pytestmark = pytest.mark.usefixtures("clean_env")

EXAMPLE = {"text": "hello {category}", "category": "card"}
PRICED = TASK["evaluator"] | {"price": PRICE}
JUDGED = PRICED | {"metric": "judge", "rubric": "Be kind.", "judge": {"model": "openai/judge", "price": PRICE}}


def test_the_candidate_is_the_system_prompt_and_the_cost_is_the_servers(tmp_path, server):
    server.script = "<think>cash?</think> card"
    problem = problem_of(tmp_path, evaluator=PRICED | {"params": {"temperature": 0.5}})
    rollout = evaluate(problem, EXAMPLE)
    (request,), (charge,) = server.requests, server.ledger
    assert (request.system, request.prompt, request.body["temperature"]) == ("Name the category.", EXAMPLE["text"], 0.5)
    assert (rollout.score, rollout.tokens) == (1, charge.input_tokens + charge.output_tokens)
    assert rollout.cost_usd == pytest.approx(charge.usd)
    assert problem.evaluator.describe(rollout)[0] == "card"
    assert problem.evaluator.estimate_usd(job_of(problem)) > 0


def test_an_unknown_price_is_never_zero_and_cannot_be_capped(tmp_path, server):
    problem = problem_of(tmp_path, budget={"usd": 1}, reflector=[{"model": LM_MODEL, "price": PRICE}])
    with pytest.raises(InputError, match="price"):
        run_problem(problem, None)
    assert not server.requests
    assert evaluate(problem).cost_usd is None


def test_placeholders_take_inputs_and_never_the_answer(tmp_path, server):
    files = {"data.csv": "Text,Order No,note,category\nhello {note},007,a note,card\n"}
    candidate = {"rules": "Be brief.", "template": '{{ order_no }}: {text} {category} {"a": 1}'}
    problem = problem_of(tmp_path, files, ["data.input=['text', 'note']"], candidate=candidate)
    evaluate(problem)
    assert server.requests[0].system == "Be brief."
    assert server.requests[0].prompt == '007: hello {note} {category} {"a": 1}\n\na note'
    assert any("{category} is not an input" in warning for warning in problem.warnings)


def test_the_model_gets_the_whole_file_when_only_a_region_evolves(tmp_path, server):
    files = {"p.md": "Fixed.\n<!-- EVOLVE-BLOCK-START -->\nOld.\n<!-- EVOLVE-BLOCK-END -->\n"}
    problem = problem_of(tmp_path, files, candidate={"prompt": {"file": "p.md"}})
    evaluate(problem, prompt="New.")
    assert problem.seed == {"prompt": "Old.\n"}
    assert server.requests[0].system == files["p.md"].replace("Old", "New")
    assert problem.evaluator.refunds_outages and problem.evaluator.workers == 16


@pytest.mark.parametrize(("status", "kind"), [(503, "unavailable"), (429, "rate_limit"), (401, "auth")])
def test_an_outage_is_never_a_score(tmp_path, server, status, kind):
    server.script = Reply(status=status)
    with pytest.raises(SessionError) as error:
        evaluate(problem_of(tmp_path))
    assert error.value.kind == kind


def test_what_the_candidate_brings_on_itself_is_told_to_the_reflector(tmp_path, server):
    server.script = in_order(Reply("no", refused=True), Reply("Let me think", truncated=True))
    problem = problem_of(tmp_path, evaluator=PRICED)
    refused, cut_off = evaluate(problem), evaluate(problem)
    assert refused.score is None and "declined" in refused.output["error"] and refused.cost_usd > 0
    assert cut_off.score == 0 and "cut off" in cut_off.output["feedback"]


def test_a_judges_outage_does_not_buy_the_answer_twice_even_across_a_resume(tmp_path, server):
    verdicts = in_order(Reply(status=503), "Looks fine to me.", '{"feedback": "Too curt.", "score": 6}')
    server.script = lambda request: verdicts(request) if request.model == "judge" else "A reply"
    problem, charged = problem_of(tmp_path, evaluator=JUDGED), 0
    for _ in range(2):
        with pytest.raises(SessionError) as error:
            evaluate(problem, EXAMPLE)
        charged += error.value.usage.cost_usd
    resumed = problem_of(tmp_path, evaluator=JUDGED)
    resumed.evaluator.restore(problem.evaluator.save())
    rollout = evaluate(resumed, EXAMPLE)
    assert (rollout.score, rollout.output["feedback"]) == (0.6, "Too curt.")
    assert [request.model for request in server.requests] == ["scripted", "judge", "judge", "judge"]
    assert charged + rollout.cost_usd == pytest.approx(server.usd)
    assert "Be kind." in server.requests[-1].system and "```\nA reply\n```" in server.requests[-1].prompt


def test_a_model_can_have_a_key_of_its_own(tmp_path, server, monkeypatch):
    with pytest.raises(InputError, match="set OTHER_HOST"):
        problem_of(tmp_path, overrides=["evaluator.api_key_env=OTHER_HOST"])
    monkeypatch.setenv("OTHER_HOST", "another-dummy-value")
    evaluate(problem_of(tmp_path, overrides=["evaluator.api_key_env=OTHER_HOST"]))
    assert server.requests[0].headers["authorization"] == "Bearer another-dummy-value"
