from pathlib import Path

import pandas as pd
import pytest

from masresearch import InputError
from masresearch.models import Reply
from masresearch.tasks import Documents, Fact
from masresearch.tasks._fact.entities import entities

CASES = Path(__file__).parents[1] / "cases" / "facts"
NAMES = [f"{a}{b}" for a in ("Al", "Bor", "Cal", "Dun", "Esk", "Fen") for b in ("ton", "wick", "by", "ford", "mere")]
SHIPS = pd.DataFrame({"Ship": NAMES, "home_port": ["Oslo", "Cork", "Riga", "Vigo", "Bari"] * 6, "crew": range(11, 41)})


@pytest.fixture(scope="module")
def ships(tmp_path_factory):
    return Fact.from_table(SHIPS, tmp_path_factory.mktemp("ships"))


@pytest.mark.slow
def test_labels_agree_with_the_table_and_every_statement_has_evidence(ships):
    truth, train, test = SHIPS.set_index("Ship").astype(str), ships.statements("train"), ships.statements("test")
    assert not set(train.entity) & set(test.entity) and len(test) > 600
    for row in test[:300].itertuples():
        true = truth.loc[row.entity, row.relation.replace(" ", "_")]
        assert (row.value == true) == (row.negated == row.label), row.text
        assert f"The {row.relation} of {row.entity} is {true}." in [p.text for p in ships.reference.evidence(row.text)]


def test_its_questions_are_settled_by_its_reference(ships):
    task = ships.task(8)
    known = {passage.text for passage in ships.reference.passages}
    for question in task.questions:
        assert [i for i, claim in enumerate(question.claims) if claim in known] == [task.answers[question.id]]


def test_three_columns_in_a_file_give_the_same_facts(ships, tmp_path):
    long = SHIPS.melt("Ship", var_name="Attribute").rename(columns={"Ship": "entity"})
    (tmp_path / "t.csv").write_text("Our fleet\n\n" + long.to_csv(sep=";", index=False), encoding="utf-16")
    assert Fact.from_table(tmp_path / "t.csv", tmp_path / "f").reference.passages == ships.reference.passages


def test_too_few_entities_unclear_names_and_a_taken_folder_are_refused(ships, tmp_path):
    with pytest.raises(InputError, match="At least 10"):
        Fact.from_table(SHIPS.head(5), tmp_path / "f")
    with pytest.raises(InputError, match="--entity"):
        Fact.from_table(SHIPS[["crew", "Ship"]], tmp_path / "f")
    with pytest.raises(InputError, match="--overwrite"):
        Fact.from_table(SHIPS, ships.folder)


@pytest.mark.slow
def test_documents_give_false_twins_that_they_contradict(tmp_path):
    (tmp_path / "docs").mkdir()
    for ship in SHIPS.itertuples():
        text = f"# {ship.Ship}\n\nThe {ship.Ship} sails from {ship.home_port}. {ship.Ship} carries {ship.crew} sailors."
        (tmp_path / "docs" / f"{ship.Ship}.md").write_text(text)
    fact = Fact.from_documents(tmp_path / "docs", tmp_path / "f")
    assert isinstance(Fact(fact.folder).reference, Documents)
    for row in fact.statements("test")[:60].itertuples():
        assert (row.value in row.entity) == (row.negated == row.label), row.text
        evidence = " ".join(passage.text for passage in fact.reference.evidence(row.text))
        assert all(name in evidence for name in NAMES if name in row.text), row.text
    assert fact.reference.evidence("Cats can fly.") == []


def facts_in(name):
    return {entity.name: entity.facts for entity in entities(CASES / name, None)}


@pytest.mark.parametrize("name", ["pandas_index.csv", "keyed.json"])
def test_names_may_be_an_index_or_keys(name):
    facts = facts_in(name)
    assert len(facts) == 14 and facts["Ash Works"] == {"city": ("Ashton",), "owner": ("Teakson",)}


@pytest.mark.parametrize("name", ["long_with_source.csv", "triples.csv"])
def test_a_row_may_be_one_fact(name):
    lyon = {"country": ("France",), "river": ("Rhone",)}
    assert facts_in(name) == {"Lyon": lyon, "Porto": {"country": ("Portugal",)}}


def test_the_first_column_holds_the_names_only_if_it_tells_the_rows_apart(caplog):
    assert len(entities(SHIPS, None)) == 30 and "the first column, 'Ship'" in caplog.text
    by_port = SHIPS[["home_port", "Ship", "crew"]]
    with pytest.raises(InputError, match=r"'home_port', is the same in several rows.*--entity"):
        entities(by_port, None)
    assert len(entities(by_port, "ship")) == 30


def test_decimal_commas_serial_dates_and_errors_are_read_as_they_are_meant():
    assert facts_in("spaced_thousands.csv")["Alpha"]["weight kg"] == ("1.125",)
    (oak,) = entities([{"name": "Oak", "share": "#DIV/0!", "launched": 45294}], None)
    assert oak.facts == {"launched": ("2024-01-03",)}


def test_symbols_part_names_and_placeholders_and_sums_are_no_facts():
    assert list(facts_in("symbols.csv")) == ["C", "C++", "C#"]
    assert all(list(facts) == ["city"] for facts in facts_in("missing.csv").values())
    assert [each.name for each in entities(pd.DataFrame({"name": ["Oak", "Total"], "crew": [1, 1]}), None)] == ["Oak"]


def test_a_writer_rewords_twins_alike_and_its_faulty_replies_are_not_used(tmp_path, caplog):
    class Writer:
        name = "scripted"

        def run(self, calls):
            texts = [call.prompt.rpartition("\n")[2] for call in calls]
            return [Reply("I cannot." if "crew" in text else f"Listen! {text}") for text in texts]

    rows = Fact.from_table(SHIPS, tmp_path, writer=Writer()).statements("train").query("style == 'paraphrase'")
    assert len(rows) > 100 and set(rows.relation) == {"home port"} and "scripted reworded" in caplog.text
    for _, twins in rows.groupby("pair"):
        assert len({row.text.replace(row.value, "") for row in twins.itertuples()}) == 1 < twins.text.nunique()


@pytest.mark.parametrize("cells", [("76", "81"), ("76.0", "81.0")])
def test_years_of_two_digits_are_of_the_last_century(tmp_path, cells):
    (tmp_path / "cars.csv").write_text("name,model_year,seats\nAlton,{},4\nBoran,{},5\nCedar,,2\n".format(*cells))
    years = [entity.facts.get("model year") for entity in entities(tmp_path / "cars.csv", None)]
    assert years == [("1976",), ("1981",), None]
