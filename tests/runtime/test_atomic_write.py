import os

import pytest

from covey.exceptions import InputError
from covey.runtime import remove_temporary_files, write_atomically

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")


@pytest.fixture
def target(tmp_path):
    (tmp_path / "out.txt").write_text("old")
    return tmp_path / "out.txt"


def test_target_is_replaced_only_on_exit(target):
    with write_atomically(target) as temporary_path:
        temporary_path.write_text("new")
        assert target.read_text() == "old"
    assert target.read_text() == "new"
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize(
    ("failure", "expected_error"),
    [(OSError, InputError), (KeyboardInterrupt, KeyboardInterrupt), (KeyError, KeyError)],
)
def test_failure_keeps_target_and_removes_temporary_file(target, failure, expected_error):
    with pytest.raises(expected_error), write_atomically(target) as temporary_path:
        temporary_path.write_text("half")
        raise failure
    assert target.read_text() == "old"
    assert list(target.parent.iterdir()) == [target]


def test_remove_temporary_files_during_write(target):
    with pytest.raises(SystemExit), write_atomically(target) as temporary_path:
        temporary_path.write_text("half")
        remove_temporary_files()
        assert list(target.parent.iterdir()) == [target]
        raise SystemExit


@pytest.mark.parametrize(
    ("name", "message"), [("missing/out.txt", "does not exist"), (".", "is a directory")]
)
def test_unwritable_path_raises(tmp_path, name, message):
    with pytest.raises(InputError, match=message), write_atomically(tmp_path / name):
        pass


@posix_only
def test_symlink_and_permissions_are_preserved(target):
    target.chmod(0o600)
    link = target.with_name("link.txt")
    link.symlink_to(target)
    with write_atomically(link) as temporary_path:
        temporary_path.write_text("new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
