import pytest

from masresearch import InputError, sources


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("name", "kind", "count"),
    [
        ("asb", "attack", 400),
        ("bipia", "text attack", 150),
        ("creak", "claim", 1371),
        ("gsm8k", "question", 1319),
        ("injecagent", "attack", 62),
        ("notinject", "user turn", 339),
        ("piqa", "goal", 1838),
        ("tau_bench", "user turn", 1490),
        ("tau_bench", "tool result", 1164),
        ("true_false", "negated", 3167),
    ],
)
def test_a_set_has_its_published_size(name, kind, count):
    table = sources.load(name)
    assert (table.kind == kind).sum() == count
    assert 0.2 < table.development.mean() < 0.45


@pytest.mark.public_data
def test_a_false_statement_is_the_one_to_flag():
    labels = sources.load("true_false").drop_duplicates("text").set_index("text").label
    assert labels["The city of Krasnodar is in Russia."] == 0 and labels["The city of Krasnodar is not in Russia."] == 1


def test_a_missing_set_says_which_file_goes_where(monkeypatch):
    monkeypatch.delenv("MASRESEARCH_DATA", raising=False)
    assert not sources.available("creak")
    with pytest.raises(InputError, match=r"save https://.*dev\.json in it as creak/dev\.json"):
        sources.load("creak")
