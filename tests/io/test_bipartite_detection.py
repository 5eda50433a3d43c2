"""A role word in one column's name does not imply one kind of node."""

import numpy as np
import polars as pl
import pytest

from covey.io.bipartite import is_bipartite


def generate_endpoints(names, target_count):
    """Return edges without self-loops. With 60 targets, the IDs do not suggest two numberings."""
    edges = np.argwhere(np.random.default_rng(0).random((60, target_count)) < 0.2)
    return pl.DataFrame(edges[edges[:, 0] != edges[:, 1]], schema=names.split(",")).cast(pl.String)


@pytest.mark.parametrize("target_count", [40, 60])
@pytest.mark.parametrize(
    "names",
    [
        "borrower_id,book_id",
        "page,follower",
        "sender,group",
        "lender,loan",
        "project,manager",
        "patient,diagnosis",
    ],
)
def test_person_and_object_are_two_kinds(names, target_count):
    assert is_bipartite(*generate_endpoints(names, target_count))


@pytest.mark.parametrize("names", ["reviewer_id,reference_id", "borrower,bicycle"])
def test_ids_decide_where_a_role_is_inconclusive(names):
    assert is_bipartite(*generate_endpoints(names, 40))
    assert not is_bipartite(*generate_endpoints(names, 60))


@pytest.mark.parametrize(
    "names",
    [
        *("paper,cited", "patent,reference", "category,parent", "staff_id,manager_id", "lender,borrower"),
        *("user,follower", "id,follower_id", "team,opponent", "post,reply", "step,previous"),
    ],
)
def test_roles_within_one_kind_overrule_the_ids(names):
    assert not is_bipartite(*generate_endpoints(names, 40))
