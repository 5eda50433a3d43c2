import pytest

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.runtime.memory import check_memory


def test_request_above_available_memory_raises_with_its_size():
    check_memory(1e6, "A small job", "")
    with pytest.raises(InputError, match=r"A large job needs 8,000,000.0 GB.*Use Ward"):
        check_memory(8e15, "A large job", "Use Ward.")


def test_option_in_remedy_stays_symbolic():
    with pytest.raises(InputError) as error_info:
        check_memory(8e15, "A large job", t"Use {Option('method', 'kmeans')}.")
    assert Option("method", "kmeans") in error_info.value.diagnostic.parts
