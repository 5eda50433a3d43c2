"""Each input column's role, transform and reason, for the summary and the JSON output."""

from dataclasses import dataclass

from covey.formatting import format_list, format_number
from covey.preprocessing.state import PreprocessorState


@dataclass(frozen=True)
class ColumnDescription:
    name: str
    role: str  # "measurement", "ordinal", "periodic", "location", "categorical", "covariate" or "excluded"
    transform: str  # "none" if the column is not a feature, or is used as it is
    reason: str
    is_doubtful: bool


def describe_column_roles(state: PreprocessorState) -> list[ColumnDescription]:
    """Describe the used columns in the order of the features, and then the others in table order."""
    encoder = state.encoder
    roles = {
        name: ("ordinal" if name in encoder.ordinal_levels else "measurement", _list_steps(state, index))
        for index, name in enumerate(encoder.numeric_columns)
    }
    for name, scale in encoder.periodic_scales.items():
        roles[name] = ("periodic", [f"circle with period {format_number(scale.period)}"])
    for name in encoder.location_columns:
        divisor = encoder.units_per_degree
        roles[name] = ("location", ["sphere"] if divisor == 1 else [f"divided by {divisor:,.0f}", "sphere"])
    for name, levels in encoder.categories.items():
        roles[name] = ("categorical", [f"one-hot with {len(levels)} levels"])
    for name, weight in encoder.column_weights.items():
        roles[name][1].append(f"weight {format_number(weight)}")
    for name in state.excluded_columns:
        roles[name] = ("covariate" if name in state.covariate_columns else "excluded", [])

    descriptions = []
    for name, (role, steps) in roles.items():
        clauses = [state.excluded_columns.get(name), state.role_evidence.get(name)]
        reason = ": ".join(filter(None, clauses)) or "numeric"
        is_doubtful = name in state.doubtful_columns
        descriptions.append(ColumnDescription(name, role, ", ".join(steps) or "none", reason, is_doubtful))
    return descriptions


def _list_steps(state: PreprocessorState, index: int) -> list[str]:
    """The transforms of the numeric column at `index`, in the order that they are applied."""
    encoder = state.encoder
    steps = []
    if cofactor := encoder.asinh_cofactors[index]:
        steps.append(f"asinh(value / {format_number(cofactor)})")
    if state.covariate_columns:
        steps.append(f"adjusted for {format_list(state.covariate_columns)}")
    if encoder.shifts[index]:
        steps.append("centered")
    if encoder.scales[index] != 1:
        steps.append(f"divided by {format_number(encoder.scales[index])}")
    return steps
