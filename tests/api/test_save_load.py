import io
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.methods import registry
from covey.persistence import archive

SAVED_DIRECTORY = Path(__file__).with_name("saved")


@pytest.fixture
def path(birds, tmp_path):
    covey.cluster(birds, "kmeans", n_clusters=3).save(tmp_path / "birds.covey")
    return tmp_path / "birds.covey"


def read_members(path):
    with zipfile.ZipFile(path) as saved:
        return {name: saved.read(name) for name in saved.namelist()}


def rewrite_archive(path, modify):
    contents = read_members(path)
    document = json.loads(contents["result.json"])
    modify(document, contents)
    with zipfile.ZipFile(path, "w") as saved:
        for name, data in (contents | {"result.json": json.dumps(document)}).items():
            saved.writestr(name, data)


def encode_npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.mark.parametrize("method", registry.METHODS)
def test_loaded_result_equals_saved_result(birds, tmp_path, method):
    result = covey.cluster(birds, method, categorical="auto")
    result.save(tmp_path / "first", keep_rows=True)
    loaded = covey.load(tmp_path / "first")
    for name in (
        "method",
        "labels",
        "confidence",
        "params",
        "columns",
        "centers",
        "memberships",
        "exemplars",
    ):
        np.testing.assert_equal(getattr(loaded, name), getattr(result, name))
    new_rows = birds.select("mass", pl.col("wing") + 1)
    np.testing.assert_equal(loaded.assign(new_rows), result.assign(new_rows))
    assert loaded.profile().equals(result.profile().filter("used"))
    loaded.save(tmp_path / "second", keep_rows=True)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("path", sorted(SAVED_DIRECTORY.glob("v*.covey")), ids=lambda path: path.stem)
def test_stored_file_of_every_version_and_predictor_loads(path):
    result, expected = covey.load(path), json.loads(path.with_suffix(".json").read_text())
    if path.stem.endswith("graph"):
        assert (result.labels.tolist(), str(result)) == (expected["labels"], expected["summary"])
        return
    labels, confidence, _ = result.assign(pl.DataFrame(expected["new"]))
    assert (result.labels.tolist(), labels.tolist()) == (expected["labels"], expected["new_labels"])
    np.testing.assert_allclose(confidence, expected["new_confidence"], atol=1e-6)
    assert str(result).startswith(f"Found {max(expected['labels']) + 1} clusters")


@pytest.mark.parametrize("kind", ["centres", "mixture", "reference", "graph"])
def test_old_file_is_rewritten_with_current_keys(kind, tmp_path):
    def get_keys(path):
        document = json.loads(read_members(path)["result.json"])
        summary = document["summary"]
        parts = [document, document["predictor"]["fields"], summary, *summary["traits"][:1]]
        return document["version"], [set(part) for part in parts]

    (old_path,) = SAVED_DIRECTORY.glob(f"v[12]-{kind}.covey")
    covey.load(old_path).save(tmp_path / "saved")
    version, keys = get_keys(tmp_path / "saved")
    assert (version, keys) == (archive.VERSION, get_keys(SAVED_DIRECTORY / f"v3-{kind}.covey")[1])


def test_range_and_array_parameters_round_trip(tmp_path):
    archive_path, params = tmp_path / "saved", {"span": range(2, 9), "init": np.eye(2), "seed": np.int32(3)}
    result = covey.cluster([1, 2, 9], "kmeans", n_clusters=2)
    result.model.fit.params.update(params)
    result.save(archive_path)
    np.testing.assert_equal({name: covey.load(archive_path).params[name] for name in params}, params)


def test_values_of_unused_columns_are_not_saved(birds, tmp_path):
    table = birds.with_columns(
        name=pl.Series([f"Pip{'abcdefghijk'[n % 11]}{chr(97 + n // 11)}" for n in range(120)])
    )
    result = covey.cluster(table, "kmeans", n_clusters=3)
    result.save(tmp_path / "saved")
    stored = b"".join(read_members(tmp_path / "saved").values())
    for private_value in ("Skye", "Pip"):
        assert private_value in str(result)
        assert private_value.encode() not in stored
    assert b'"date"' not in stored


def test_save_warns_only_when_file_holds_rows(birds, tmp_path, caplog):
    covey.cluster(birds, "kmeans", n_clusters=3).save(tmp_path / "centers")
    covey.cluster(birds, "hdbscan").save(tmp_path / "reference")
    assert "holds rows" not in caplog.text
    covey.load(SAVED_DIRECTORY / "v1-reference.covey").save(tmp_path / "reference", keep_rows=True)
    assert "holds rows" in caplog.text


def test_save_never_overwrites_input(birds, tmp_path):
    birds.write_csv(tmp_path / "birds.csv")
    with pytest.raises(covey.InputError, match="is the input file"):
        covey.cluster(tmp_path / "birds.csv", "kmeans", n_clusters=3).save(tmp_path / "birds.csv")


def test_loaded_result_rejects_operations_that_need_data(path):
    with pytest.raises(covey.InputError, match="lacks the data that plot needs"):
        covey.load(path).plot()
    assert covey.load(path).to_frame().columns == ["cluster", "confidence"]


def test_corruption_at_any_offset_is_rejected_or_harmless(path):
    original_bytes, original = path.read_bytes(), covey.load(path)
    for offset in range(0, len(original_bytes), 61):
        for corrupt_bytes in (
            original_bytes[:offset],
            original_bytes[:offset] + bytes([original_bytes[offset] ^ 0x55]) + original_bytes[offset + 1 :],
        ):
            path.write_bytes(corrupt_bytes)
            try:
                loaded = covey.load(path)
            except covey.InputError as error:
                assert "damaged" in str(error)
            else:
                np.testing.assert_equal((loaded.centers, str(loaded)), (original.centers, str(original)))


@pytest.mark.parametrize(
    "modify",
    [
        lambda document, _: document.pop("predictor"),
        lambda document, _: document.update(format="something else"),
        lambda document, _: document.update(labels=[0, 1]),
        lambda document, _: document["predictor"].update(kind="oracle"),
        lambda document, _: document["predictor"]["fields"].update(centres=document["confidence"]),
        lambda document, _: document["summary"].update(sizes=[120]),
        lambda document, _: document["summary"].update(notes=[1]),
        lambda document, _: document["preparation"]["settings"].update(numbers=["wing"]),
        lambda document, contents: contents.update(
            {document["labels"]["$array"]: encode_npy(np.array([print]))}
        ),
        lambda document, contents: contents.update(
            {document["centers"]["$array"]: encode_npy(np.ones((3, 5)))}
        ),
    ],
)
def test_inconsistent_contents_are_rejected(path, modify):
    rewrite_archive(path, modify)
    with pytest.raises(
        covey.InputError, match=r"birds\.covey is not a result that covey saved, or it is damaged"
    ):
        covey.load(path)


def test_newer_or_missing_file_has_specific_error(path):
    rewrite_archive(path, lambda document, _: document.update(version=99, labels={"$array": "elsewhere"}))
    with pytest.raises(covey.InputError, match="newer covey, in format 99"):
        covey.load(path)
    with pytest.raises(covey.InputError, match="Cannot read"):
        covey.load(path.with_name("absent"))
