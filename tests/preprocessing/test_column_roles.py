"""Roles that are inferred from values, relations between columns, names and declared types."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from covey.diagnostics import has_code
from covey.preprocessing import column_roles
from covey.preprocessing.fitting import fit_preprocessor
from training.column_roles import score_roles

ROW_COUNT = 400
GROUPS = np.arange(ROW_COUNT) % 2


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def measurements(rng):
    return {"length": rng.normal(50 + 20 * GROUPS, 3), "mass": rng.normal(4000, 300, ROW_COUNT)}


def fit_columns(columns, /, **options):
    return fit_preprocessor(pd.DataFrame(columns), **options)[0]


def test_generated_tables_are_classified_without_names(rng):
    assert min(score_roles(rng, 30, has_names=False)) > 0.9


def test_panel_identifier_is_excluded_and_experience_is_used(rng):
    person, wave = np.divmod(np.arange(ROW_COUNT), 5)
    experience = rng.integers(0, 40, 80)[person] + wave
    columns = {
        "qa": rng.geometric(0.3, 80).cumsum()[person],
        "qb": wave + 1,
        "qc": rng.normal(size=80)[person],
        "qd": experience,
        "qe": rng.normal(experience / 20, 1),
    }
    preprocessor = fit_columns(columns)
    assert preprocessor.used_columns == ("qc", "qd", "qe")
    assert "runs" in preprocessor.role_evidence["qa"]


def test_sole_column_is_a_measurement():
    assert fit_columns({"qa": np.arange(50)}).used_columns == ("qa",)


def test_values_overrule_misleading_names(rng, measurements):
    columns = {
        **measurements,
        "calories": (1900 + measurements["length"] + rng.normal(20, 10, ROW_COUNT)).round(),
        "working_class": (measurements["length"] / 2 + rng.normal(0, 4, ROW_COUNT)).round(),
        "lat_pulldown": rng.normal(55, 8, ROW_COUNT),
        "long_jump": rng.normal(5, 0.5, ROW_COUNT),
    }
    assert fit_columns(columns).encoder.numeric_columns == tuple(columns)


@pytest.mark.parametrize(("log_odds", "option"), [(0.5, "columns"), (-0.5, "exclude")])
def test_doubtful_role_names_the_option(rng, measurements, monkeypatch, log_odds, option):
    monkeypatch.setattr(column_roles, "_predict_log_odds", lambda features: [log_odds] * len(features))
    preprocessor = fit_columns({**measurements, "qa": rng.integers(30, size=ROW_COUNT)})
    [note] = [
        note for note in preprocessor.notes if has_code(note, "doubtful_exclusions", "doubtful_measurements")
    ]
    assert (note.parameter, note.values["columns"], preprocessor.doubtful_columns) == (
        option,
        ["qa"],
        ("qa",),
    )


def test_declared_types_take_precedence(rng, measurements):
    counts = rng.poisson(4, ROW_COUNT)
    sizes = np.array(["small", "medium", "large", "huge"])
    columns = {
        **measurements,
        "digits": counts.astype(str),
        "nominal": pd.Categorical(rng.poisson(4, ROW_COUNT)),
        "objects": rng.poisson(4, ROW_COUNT).astype(object),
        "cup": pd.Categorical(sizes[counts % 4], sizes, ordered=True),
        "class": pd.Categorical(rng.integers(1, 4, ROW_COUNT), ordered=True),
    }
    encoder = fit_columns(columns).encoder
    assert encoder.columns == ("length", "mass", "objects", "cup", "class")
    assert encoder.ordinal_levels["cup"] == {"small": 1, "medium": 2, "large": 3, "huge": 4}
    assert list(fit_columns(columns, columns=["length", "nominal"]).encoder.categories) == ["nominal"]
    untyped = pl.DataFrame({"first": counts.astype(str), "second": measurements["mass"].astype(str)})
    assert fit_preprocessor(untyped)[0].used_columns == ("first", "second")


def test_categorical_columns_are_used_if_mutually_associated(rng, measurements):
    def generate_levels(purity):
        return np.array(["a", "b"])[
            np.where(rng.random(ROW_COUNT) < purity, GROUPS, rng.integers(2, size=ROW_COUNT))
        ]

    columns = {
        **measurements,
        "plan": generate_levels(0.9),
        "device": generate_levels(0.9),
        "town": generate_levels(0),
    }
    assert not fit_columns(columns).encoder.categories
    assert not fit_columns({**columns, "copy": columns["plan"]}).encoder.categories
    columns["channel"] = generate_levels(0.9)
    assert list(fit_columns(columns).encoder.categories) == ["plan", "device", "channel"]
    assert not fit_columns(columns, categorical="none").encoder.categories
    preprocessor, features = fit_preprocessor(pd.DataFrame(columns), categorical="all")
    assert len(preprocessor.encoder.categories) == 4
    assert features.points[:, 2:].var(axis=0).sum() == pytest.approx(2)


@pytest.mark.parametrize("name", ["mass_err", "e_mass", "Mass SD", "masserror", "mass_ci_lower", "std.error"])
def test_uncertainty_adds_no_weight(rng, measurements, name):
    reasons = fit_columns({**measurements, name: rng.lognormal(size=ROW_COUNT)}).excluded_columns
    assert reasons[name].startswith("the uncertainty of")


def test_monotone_function_counts_once(rng, measurements):
    wage = rng.lognormal(4, 0.5, ROW_COUNT).round(2)
    columns = {
        **measurements,
        "logwage": np.log(wage).round(3),
        "wage": wage,
        "pace": 1 / measurements["mass"],
    }
    assert fit_columns(columns).used_columns == ("length", "mass", "wage")


def test_survey_metadata_needs_a_survey_export(rng, measurements):
    metadata = {
        "Progress": rng.uniform(50, 100, ROW_COUNT),
        "Duration (in seconds)": rng.lognormal(5, 1, ROW_COUNT),
    }
    assert len(fit_columns({**metadata, **measurements}).used_columns) == 4
    export = {"StartDate": "2026-05-01", "ResponseId": "R_1", **metadata, **measurements}
    assert fit_columns(export).used_columns == ("length", "mass")


def test_location_does_not_replace_measurements(rng, measurements):
    location = {"lat": rng.normal(48, 0.1, ROW_COUNT), "lon": rng.normal(16, 0.1, ROW_COUNT)}
    assert fit_columns({**location, **measurements}).used_columns == ("length", "mass", "lat", "lon")
    annotations = {"altitude": measurements["length"], "mass": measurements["mass"]}
    assert fit_columns({**location, **annotations}).metric == "haversine"
    scaled = {f"{name}E7": (values * 1e7).round() for name, values in location.items()}
    np.testing.assert_allclose(
        fit_preprocessor(pd.DataFrame(scaled))[1].points, fit_preprocessor(pd.DataFrame(location))[1].points
    )


def test_signed_long_tail_is_transformed_but_separate_clusters_are_not(rng):
    columns = {
        "marker": GROUPS * rng.lognormal(8, 0.6, ROW_COUNT) + rng.normal(0, 100, ROW_COUNT),
        "offset": rng.normal(rng.choice([0, 0, 12, 12, 40], ROW_COUNT)),
        "residual": rng.standard_t(5, ROW_COUNT),
    }
    np.testing.assert_allclose(fit_columns(columns).encoder.asinh_cofactors, [150, 0, 0], rtol=0.3)


def test_calendar_field_is_periodic_only_if_it_holds_structure(rng, measurements):
    hour = rng.normal(12 * GROUPS, 1.5).round() % 24
    columns = {**measurements, "pickup_hour": hour, "weekday": rng.integers(7, size=ROW_COUNT)}
    preprocessor = fit_columns({**columns, "calls_per_hour": rng.poisson(9, ROW_COUNT)})
    assert list(preprocessor.encoder.periodic_scales) == ["pickup_hour"]
    assert preprocessor.excluded_columns == {"weekday": "part of a date"}
    assert "pickup_hour" in fit_columns(columns, periods={"pickup_hour": 0}).encoder.numeric_columns


def test_survey_metadata_is_excluded_beside_categorical_answers(rng):
    metadata = {
        "Duration (in seconds)": rng.lognormal(5, 0.5, ROW_COUNT),
        "LocationLatitude": rng.normal(48, 1, ROW_COUNT),
        "LocationLongitude": rng.normal(11, 1, ROW_COUNT),
        "UserLanguage": rng.choice(["DE", "EN"], ROW_COUNT),
    }
    answers = {f"Q{number}": rng.choice(["selten", "oft", "immer"], ROW_COUNT) for number in range(1, 5)}
    assert list(fit_columns(metadata | answers).used_columns) == list(answers)
