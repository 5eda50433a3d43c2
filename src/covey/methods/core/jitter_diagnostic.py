"""The note of the methods that jitter coarsely quantized columns before selecting a parameter."""

from covey.diagnostics import Diagnostic, Option


def describe_jitter(parameter: str) -> Diagnostic:
    """`parameter` is the option that disables the jitter when it is given."""
    return Diagnostic(
        "jittered_columns",
        t"A column with few distinct values would slice the clusters, so it was jittered within its step. "
        t"If {Option(parameter)} is given, the values are used unchanged.",
    )
