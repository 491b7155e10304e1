"""Whatever the data, a model gives finite results, `InputError` or `FitError`.

Set COMPLIK_TEST_SEEDS to try every spoiler on every model, with that many seeds.
"""

import os
from dataclasses import replace
from itertools import product

import pytest

import complik as cl
from tests.inputs.extremes import SHAPES, VALUES, check_answer_or_refusal, spoiled
from tests.inputs.table import AR1, BY_NAME, MODELS, each

SEEDS = int(os.environ.get("COMPLIK_TEST_SEEDS", "0"))


@each()
def test_clean_data_give_an_answer(entry):
    assert check_answer_or_refusal(entry, entry.data())


@each()
def test_no_rows_are_refused(entry):
    with pytest.raises(cl.InputError):
        entry.build(entry.data().iloc[:0])


def trials():
    """Give each model every shape, and a third of the other spoilers in turn."""
    for i, entry in enumerate(MODELS):
        ways = [*list(SHAPES)[1:], *(VALUES if SEEDS else list(VALUES)[i % 3 :: 3])]
        for how, seed in product(ways, range(SEEDS or 1)):
            yield pytest.param(entry, how, 100 * seed + i, id=f"{entry.name}-{how}-{seed}")


@pytest.mark.parametrize(("entry", "how", "seed"), list(trials()))
def test_spoiled_data_give_an_answer_or_a_refusal(entry, how, seed):
    check_answer_or_refusal(entry, spoiled(entry, how, seed))


@pytest.mark.parametrize(
    ("name", "column", "value"),
    [
        ("AutoLogistic-centered", "x", -1e8),
        ("Autoregression", "y", 1e99),
        ("MarkovChain", "y", 1e30),
        ("OneWayLayout", "y", 1e150),
        ("Polychoric", "w", 1e300),
    ],
)
def test_one_extreme_value(name, column, value):
    data = BY_NAME[name].data()
    data.loc[55, column] = value
    check_answer_or_refusal(BY_NAME[name], data)


@pytest.mark.parametrize(
    ("name", "how", "seed"),
    [
        ("HiddenMarkov", "scaled", 431),
        ("EstimatingEquations", "shifted", 434),
        ("QIF", "outlier", 927),
        ("StateSpace", "outlier", 729),
    ],
)
def test_values_near_the_ends_of_the_range(name, how, seed):
    check_answer_or_refusal(BY_NAME[name], spoiled(BY_NAME[name], how, seed))


@pytest.mark.parametrize(("how", "seed"), [("nearly all missing", 9), ("some rows", 109)])
def test_a_few_counts_under_qif(how, seed):
    entry = replace(BY_NAME["QIF"], source="count", options={"family": "poisson", **AR1})
    check_answer_or_refusal(entry, spoiled(entry, how, seed))


@each("real|count", without="function")
def test_a_complex_response_is_refused(entry):
    data = entry.data()
    with pytest.raises(cl.InputError):
        entry.build(data.assign(**data[entry.response] * (1 + 1j)))
