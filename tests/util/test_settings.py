import json
from typing import Any

import pytest

from masresearch import InputError
from masresearch._util.settings import Settings, parse, read_yaml
from masresearch.guard import Policy


class Keys(Settings):
    count: int = 0
    text: str = ""
    free: Any = None


@pytest.fixture
def read(tmp_path):
    def keys(line):
        (tmp_path / "a.yaml").write_text(line)
        return parse(Keys, read_yaml(tmp_path / "a.yaml"), "a.yaml")

    return keys


@pytest.mark.parametrize(("written", "number"), [("050", 50), ("089", 89), ("+7", 7), ("1_000", 1000), ("1e3", 1000)])
def test_a_count_is_decimal(read, written, number):
    assert read(f"count: {written}").count == number


@pytest.mark.parametrize("written", ["1:30", "0x10", "0b11", "1,5"])
def test_another_notation_is_no_count(read, written):
    with pytest.raises(InputError, match="count: Input should be a valid integer"):
        read(f"count: {written}")


@pytest.mark.parametrize("written", ["1.10", "007", "12", "+49", "1_0", "12e4567", "12:30", "2024-08-06", ".5", "="])
def test_a_text_stays_as_it_is_written(read, written):
    assert read(f"text: {written}").text == written


def test_a_setting_of_any_type_gets_numbers_as_numbers(read):
    found = read("free: [0.90, 050, 1e-3, 2024-08-06, no]")
    assert json.dumps(found.model_dump()["free"]) == '[0.9, 50, 0.001, "2024-08-06", false]'
    assert repr(found.free[:2]) == "[0.9, 50]"


def test_a_policys_values_stay_as_they_are_written(tmp_path):
    (tmp_path / "a.yaml").write_text("agents: {a: {}}\ncontent_types: {version: {values: [1.10, 007, -0, 1e3]}}\n")
    assert Policy.load(tmp_path / "a.yaml").content_types["version"].values == ["1.10", "007", "-0", "1e3"]
