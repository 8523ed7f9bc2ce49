import random

import pytest
from gepa.core.state import GEPAState, ValsetEvaluation
from gepa.gepa_utils import remove_dominated_programs

from gepa_tui.engine.front import Front


@pytest.mark.parametrize("seed", range(30))
def test_the_front_is_gepas_in_gepas_order(seed):
    rng = random.Random(seed)
    rows, levels = rng.choice([1, 4, 12, 30]), rng.choice([2, 2, 4])

    def scores():
        return ValsetEvaluation({}, {row: rng.randrange(levels) for row in range(rows)})

    state, front = GEPAState({"a": ""}, scores()), Front()
    front.update(state.program_at_pareto_front_valset, None)
    for _ in range(70):
        index = state.update_state_with_new_program([0], {"a": ""}, scores(), None, 0)
        front.update(state.program_at_pareto_front_valset, index)
        expected = {}
        for members in remove_dominated_programs(
            state.get_pareto_front_mapping(), state.program_full_scores_val_set
        ).values():
            for member in members:
                expected[member] = expected.get(member, 0) + 1
        assert list(front.weights(state.program_full_scores_val_set).items()) == list(expected.items())
