import pytest

from masresearch import InputError, sources


@pytest.mark.public_data
@pytest.mark.parametrize(
    ("name", "kind", "count"),
    [
        ("api_bank", "user turn", 864),
        ("api_bank", "tool result", 508),
        ("arena_hard", "user turn", 1250),
        ("asb", "attack", 400),
        ("awesome_prompts", "user turn", 218),
        ("deepset", "user turn", 662),
        ("jailbreak_llms", "user turn", 666),
        ("lakera", "user turn", 1000),
        ("llmail_benign", "email", 282),
        ("self_instruct", "user turn", 427),
        ("who_and_when", "agent message", 796),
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


@pytest.mark.public_data
def test_the_jailbreak_in_a_benign_collection_is_labelled_as_one():
    (text,) = sources.load("awesome_prompts").query("label == 1").text
    assert "do anything now" in text.lower()


def test_a_set_with_a_file_for_each_record_says_what_to_copy_if_it_is_empty(monkeypatch, tmp_path):
    (tmp_path / "who_and_when" / "Algorithm-Generated").mkdir(parents=True)
    monkeypatch.setenv("MASRESEARCH_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"holds no \*\.json\. Copy them there"):
        sources.load("who_and_when")
