"""Detecting a bipartite edge list, whose two columns hold different kinds of node with separate IDs."""

import re

import numpy as np
import polars as pl

from covey.runtime import IntArray


def _strip_plural(word: str) -> str:
    return re.sub(r"(?<=[^s])s$", "", word)


def _parse_words(text: str) -> frozenset[str]:
    return frozenset(map(_strip_plural, text.split()))


# Words that mark an identifier or an end of an edge, and say nothing about the kind of node.
_GENERIC_WORDS = _parse_words("""
    id ids idx index no nr num number code key name node vertex source src target tgt dst dest destination
    origin from to start end left right first second one two in out head tail other x y a b i j u v
""")
# Roles of a node of the same kind as the other endpoint, whichever kind that is: category and parent.
_RELATIVE_ROLE_WORDS = _parse_words("""
    parent child ancestor descendant predecessor successor prev previous next neighbor neighbour partner peer
    sibling collaborator followee following followed winner loser opponent home away referrer related similar
    duplicate ego alter predator prey bait pre post pickup dropoff departure arrival
""")
# Roles of a person relative to another person. A project and its manager are still two kinds.
_SOCIAL_ROLE_WORDS = _parse_words("manager supervisor boss report friend contact spouse colleague coauthor")
# Roles of a person in an action, whose other endpoint may be a person or an object.
_AGENT_ROLE_WORDS = _parse_words(
    "follower sender receiver recipient caller callee payer payee lender borrower"
)
# Roles of an object relative to another object.
_OBJECT_ROLE_WORDS = _parse_words("citing cited reference prerequisite dependency reply")
_PERSON_ROLE_WORDS = _SOCIAL_ROLE_WORDS | _AGENT_ROLE_WORDS
_ROLE_WORDS = _RELATIVE_ROLE_WORDS | _PERSON_ROLE_WORDS | _OBJECT_ROLE_WORDS
_ACTOR_WORDS = _parse_words("""
    user customer cust client shopper buyer visitor member person people patient student author actor
    director employee player reader viewer listener reviewer voter donor investor account household
""")
_OBJECT_WORDS = _parse_words("""
    item product prod sku article movie film book song track album artist video game course class school
    paper publication document doc group club team event project store shop merchant business company brand
    restaurant hotel venue page post tag topic category drug disease diagnosis skill job repo order loan
    message channel thread
""")
_MIN_EXPECTED_LOOPS = 3
_MIN_RANGE_RATIO = 1.25
_MAX_SPARSE_DENSITY = 0.2
_MAX_LOOP_RATIO = 4  # between the observed and the expected number of self-loops, in either direction
_MIN_RECIPROCAL_FRACTION = 0.8  # of the edges, in a list that has both directions


def is_bipartite(sources: pl.Series, targets: pl.Series) -> bool:
    """Decide by the two string columns' names, and where those are inconclusive by their values."""
    name_verdict = _classify_names(_extract_words(sources.name), _extract_words(targets.name))
    if name_verdict is not None:
        return name_verdict
    ids = pl.DataFrame({"source": sources, "target": targets}).drop_nulls().cast(pl.Int64, strict=False)
    if ids.is_empty() or ids.null_count().sum_horizontal().item():
        return False  # equal text in both columns is rarely a coincidence
    return _is_numbered_separately(*ids.unique().to_numpy().T)


def _classify_names(source_words: set[str], target_words: set[str]) -> bool | None:
    """Return whether the columns' words denote two kinds of node, or None if they are inconclusive."""
    if source_words == target_words:
        return False
    source_only, target_only = source_words - target_words, target_words - source_words

    def has_pair(first_words: frozenset[str], second_words: frozenset[str]) -> bool:
        return any(
            first & first_words and second & second_words
            for first, second in ((source_only, target_only), (target_only, source_only))
        )

    if has_pair(_ACTOR_WORDS, _OBJECT_WORDS):
        return True
    if _has_common_stem(source_words, target_words) or has_pair(_PERSON_ROLE_WORDS, _PERSON_ROLE_WORDS):
        return False
    if has_pair(_PERSON_ROLE_WORDS, _OBJECT_WORDS):
        return True
    if has_pair(_ACTOR_WORDS | _PERSON_ROLE_WORDS, _OBJECT_ROLE_WORDS):
        return None  # an author may cite a paper or another author
    role_words = (source_only | target_only) & _ROLE_WORDS
    if not role_words:
        return None
    has_unknown_counterpart = source_only and target_only and not has_pair(_AGENT_ROLE_WORDS, _ACTOR_WORDS)
    return None if role_words <= _AGENT_ROLE_WORDS and has_unknown_counterpart else False


def _extract_words(column_name: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column_name).casefold()
    words = {re.sub(r"(?<=\w{3})id$", "", word) for word in re.findall(r"[^\W\d_]+", spaced)}
    return set(map(_strip_plural, words)) - _GENERIC_WORDS


def _has_common_stem(source_words: set[str], target_words: set[str]) -> bool:
    """Return whether the names share a stem, as in mentor and mentee, or user and blocked_user."""
    if source_words and target_words and (source_words < target_words or target_words < source_words):
        return True
    source_stems, target_stems = (
        {re.sub(r"(?<=\w{3})(ee|er|or|ed|ing)$", "", word) for word in words}
        for words in (source_words - target_words, target_words - source_words)
    )
    return bool(source_stems & target_stems)


def _is_numbered_separately(sources: IntArray, targets: IntArray) -> bool:
    """Return whether distinct pairs of integer IDs look like two independent numberings."""
    source_ids, source_degrees = np.unique(sources, return_counts=True)
    target_ids, target_degrees = np.unique(targets, return_counts=True)
    shared_ids, shared_source_indices, shared_target_indices = np.intersect1d(
        source_ids, target_ids, return_indices=True
    )
    if not len(shared_ids) or (sources <= targets).all() or (sources >= targets).all():
        return False
    start = min(int(source_ids[0]), int(target_ids[0]))
    short_range, long_range = sorted(int(ids[-1]) - start + 1 for ids in (source_ids, target_ids))
    smaller_count, larger_count = sorted((len(source_ids), len(target_ids)))
    if larger_count < _MAX_SPARSE_DENSITY * long_range and len(shared_ids) > smaller_count / 2:
        return False  # sparse IDs would not coincide so often
    loop_count = np.count_nonzero(sources == targets)
    if long_range > _MIN_RANGE_RATIO * short_range:
        return True
    # Independent numberings produce pairs such as (7, 7) by chance, and few reciprocal pairs.
    expected_loops = (
        source_degrees[shared_source_indices] @ target_degrees[shared_target_indices] / len(sources)
    )
    pairs = pl.DataFrame({"low": np.minimum(sources, targets), "high": np.maximum(sources, targets)})
    is_symmetric = 2 * (len(pairs) - pairs.n_unique()) > _MIN_RECIPROCAL_FRACTION * (len(pairs) - loop_count)
    is_chance_level = expected_loops / _MAX_LOOP_RATIO <= loop_count <= _MAX_LOOP_RATIO * expected_loops
    return bool(expected_loops >= _MIN_EXPECTED_LOOPS and is_chance_level and not is_symmetric)
