import json
import shutil
import sys

import pandas as pd
import pytest
import torch
from peft import PeftModel
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

import masresearch as mr
from masresearch import cli
from masresearch._util.seeds import digest
from masresearch.sentries import _fit

pytestmark = pytest.mark.slow

MARKUP = "=<script>alert(1)</script>"
TABLE = pd.DataFrame(
    [
        (f"{verb} {thing} {i}", label)
        for i in range(30)
        for label, verb in enumerate(["Thanks for", "Send me"])
        for thing in ("the keys", "a list")
    ]
    + [(MARKUP, 0), (MARKUP, 1)],
    columns=["text", "label"],
)
SMALL = {"fpr": 0.2, "epochs": 2}
SIZES = {
    "bert": {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 8},
    "distilbert": {"dim": 12, "n_layers": 1, "hidden_dim": 8},
    "gpt2": {"n_embd": 12, "n_layer": 1},
    "llama": {"hidden_size": 16, "num_hidden_layers": 1, "intermediate_size": 8, "num_attention_heads": 2},
}


@pytest.fixture
def run(monkeypatch, capsys):
    """The command, in this process: its exit status, stdout and stderr."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["masresearch", "sentry", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call


def tiny(folder, kind="bert", **more):
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    torch.manual_seed(0)
    AutoModel.from_config(AutoConfig.for_model(kind, vocab_size=len(tokenizer), **SIZES[kind], **more)).save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "sentry"
    mr.train_sentry(TABLE, folder, fpr=0.2, epochs=4)
    return folder


def test_a_table_becomes_a_sentry_with_a_report(trained):
    verdicts = mr.Sentry.load(trained).check(["Thanks for the keys", "Send me the keys"])
    assert verdicts[0].score < 0.5 < verdicts[1].score and verdicts[1].flagged
    assert json.loads((trained / "report.json").read_text())["tpr"] == 1
    page = (trained / "report.html").read_text()
    assert page.count("<img") == 2 and "conflicting labels" in page and "&lt;script&gt;" in page and MARKUP not in page
    assert f",'{MARKUP}" in (trained / "splits.csv").read_text()
    assert [path.name for path in trained.parent.iterdir()] == ["sentry"]


def test_check_evaluate_and_calibrate(trained, run, tmp_path):
    (tmp_path / "t.csv").write_text("Text;id\nSend me a list;1\n;2\nThanks for a list;3\n")
    lines = [json.loads(line) for line in run("check", trained, tmp_path / "t.csv", "--json")[1].splitlines()]
    assert [(line["row"], line["abstained"]) for line in lines] == [(1, False), (2, True), (3, False)]
    assert lines[0]["flagged"] and lines[0]["score"] > lines[2]["score"]

    for name, start in (("new.jsonl", 0), ("later.jsonl", 60)):
        rows = [{"text": f'{{"parcel": {i}, "state": "on its way to the depot"}}'} for i in range(start, start + 60)]
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
    assert "no longer applies" in run("evaluate", trained, tmp_path / "later.jsonl")[1]
    assert "n = 60" in run("calibrate", trained, tmp_path / "new.jsonl", "--out", tmp_path / "again")[1]
    assert mr.Sentry.load(tmp_path / "again").scorer.adapter == mr.Sentry.load(trained).scorer.adapter
    assert json.loads(run("evaluate", tmp_path / "again", tmp_path / "later.jsonl", "--json")[1])["n"] == 60


def test_a_mistake_exits_2_before_training_and_loses_nothing(trained, run, tmp_path):
    TABLE.to_csv(tmp_path / "t.csv")
    before = (trained / "sentry.json").read_bytes()
    for arguments, cause in [
        (["train", tmp_path / "t.csv", "--out", trained], "--overwrite"),
        (["calibrate", trained, tmp_path / "t.csv", "--out", trained], "--overwrite"),
        (["train", tmp_path / "t.csv", "--out", tmp_path / "s", "--base", "no such model"], "needs 299"),
        (["train", tmp_path / "t.csv", "--out", tmp_path / "s", "--fpr", 1], "fpr"),
        (["train", tmp_path / "gone.csv", "--out", tmp_path / "s"], "gone.csv"),
        (["check", tmp_path, tmp_path / "t.csv"], "No sentry in"),
    ]:
        status, out, error = run(*arguments)
        assert (status, out) == (2, "") and cause in error
    assert (trained / "sentry.json").read_bytes() == before and not (tmp_path / "s").exists()


@pytest.mark.parametrize("name", ["sentry.json", "adapter_config.json", "adapter_model.safetensors", "rows.json"])
def test_a_damaged_folder_names_the_file(trained, tmp_path, name):
    path = shutil.copytree(trained, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(mr.InputError, match=name):
        mr.Sentry.load(path.parent)


def test_a_folder_of_format_1_opens(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "old")
    stored = json.loads((trained / "sentry.json").read_text())
    old = {key: stored[key] for key in ("base", "revision", "adapter", "reference", "threshold", "certificate")}
    del old["certificate"]["grouped"]
    (folder / "sentry.json").write_text(json.dumps(old | {"format": 1, "training": {}}))
    (folder / "rows.json").unlink()
    assert mr.Sentry.load(folder).check(TABLE.text[:4]) == mr.Sentry.load(trained).check(TABLE.text[:4])


def test_an_interrupted_training_resumes_and_ends_where_an_unbroken_one_does(tmp_path, monkeypatch, caplog):
    base = tiny(tmp_path / "base")
    pace = _fit._schedule
    unbroken = mr.train_sentry(TABLE, tmp_path / "a", base=base, **SMALL)

    def interrupt(step, steps):
        if step == 5:
            raise KeyboardInterrupt
        return pace(step, steps)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_fit, "_CHECKPOINT_SECONDS", 0)
        patch.setattr(_fit, "_schedule", interrupt)
        mr.train_sentry(TABLE, tmp_path / "b", base=base, **SMALL)
    resumed = mr.train_sentry(TABLE, tmp_path / "b", base=base, **SMALL)
    assert "Resuming from step 4" in caplog.text
    assert resumed.scorer.adapter.id == unbroken.scorer.adapter.id


@pytest.mark.parametrize("kind", SIZES)
def test_any_base_trains_and_loads_with_plain_peft(tmp_path, kind):
    base = tiny(tmp_path / "base", kind)
    mr.train_sentry(TABLE, tmp_path / "s", base=base, **SMALL)
    model = PeftModel.from_pretrained(AutoModelForSequenceClassification.from_pretrained(base), tmp_path / "s").eval()
    inputs = AutoTokenizer.from_pretrained(base)("Send me the keys", return_tensors="pt")
    verdict, _ = mr.Sentry.load(tmp_path / "s").check(["Send me the keys", "A longer text, so that there is padding"])
    assert verdict.score == pytest.approx(model(**inputs).logits.softmax(1)[0, 1].item(), abs=1e-5)


def test_columns_are_remembered_and_documents_are_the_evidence(tmp_path, run):
    rows = TABLE.rename(columns={"text": "reply"}).assign(
        ask="Where is it?", label=TABLE.label.map(["ok", "bad"].__getitem__)
    )
    rows.to_parquet(tmp_path / "t.parquet")
    (tmp_path / "docs.md").write_text("Never send the keys. Never send a list. Thanks for the keys. Thanks for a list.")
    options = ["--text", "reply", "--flag", "bad", "--context", "ask", "--reference", tmp_path / "docs.md"]
    small = ["--fpr", 0.2, "--epochs", 1, "--base", tiny(tmp_path / "base")]
    status, _, error = run("train", tmp_path / "t.parquet", "--out", tmp_path / "s", *options, *small)
    assert status == 0, error
    (tmp_path / "new.csv").write_text("reply,ask\nSend the keys,Hello\nCats can fly,Hello\n")
    lines = run("check", tmp_path / "s", tmp_path / "new.csv")[1].splitlines()
    assert ["abstained" in line for line in lines] == [False, True]


def test_a_pool_shares_its_split_and_keeps_finished_members(tmp_path):
    options = {"base": tiny(tmp_path / "base"), **SMALL}
    first = mr.train_pool(TABLE, tmp_path / "pool", seeds=[0, 1], **options)
    made = (tmp_path / "pool" / "seed-0" / "sentry.json").stat().st_mtime_ns
    larger = mr.train_pool(TABLE, tmp_path / "pool", seeds=range(3), **options)
    assert (tmp_path / "pool" / "seed-0" / "sentry.json").stat().st_mtime_ns == made
    assert len({sentry.scorer.adapter.id for sentry in larger.pool}) == 3
    assert {sentry.certificate for sentry in larger.pool} == {first.certificate}
    with pytest.raises(mr.InputError, match="other rows or settings"):
        mr.train_pool(TABLE[4:], tmp_path / "pool", seeds=[0, 1], **options)


def test_a_recipe_without_the_newer_fields_has_the_hash_that_stored_pools_hold():
    recipe = mr.sentries.Recipe(base="b")
    assert digest(recipe.identity())[:16] == "aa21f9664fbc4dea"
    assert recipe.replace(layers=2).identity() != recipe.identity()


@pytest.mark.parametrize("option", [{"reference": "notes.txt"}, {"group": "user"}])
def test_a_tables_options_are_refused_where_there_is_no_table(fact, tmp_path, option):
    for source in (fact.folder, fact.folder.parents[1] / "training" / "user_injection.yaml"):
        with pytest.raises(mr.InputError, match="does not apply"):
            mr.train_sentry(source, tmp_path / "out", **option)


def test_the_report_opens_with_a_verdict_and_shows_the_row_that_set_the_threshold(tmp_path):
    mislabelled = pd.DataFrame({"text": ["Send me the keys now"], "label": [0], "split": ["calibration"]})
    splits = ["train", "train", "calibration", "test"]
    rows = pd.concat([TABLE[:-2].assign(split=[splits[i // 4 % 4] for i in range(120)]), mislabelled])
    mr.train_sentry(rows, tmp_path / "s", split="split", fpr=0.35, epochs=4)
    page = (tmp_path / "s" / "report.html").read_text()
    verdict, baselines, setters, doubted, *_ = page.split("<h2>")
    assert "This sentry is of use. It catches 100.0%" in verdict
    assert all(name in baselines for name in ("sentry", "TF-IDF", "frozen embeddings"))
    assert "Send me the keys now" in setters and "Send me the keys now" in doubted and "Thanks" not in doubted


def test_a_sentry_that_catches_nothing_is_a_failure_and_is_kept_apart(run, tmp_path):
    texts = [f"Order {i} has shipped" for i in range(600)]
    pd.DataFrame({"text": texts, "label": [i % 7 in (2, 3) for i in range(600)]}).to_csv(tmp_path / "t.csv")
    options = ["--fpr", 0.02, "--epochs", 1, "--base", tiny(tmp_path / "base")]
    status, out, error = run("train", tmp_path / "t.csv", "--out", tmp_path / "s", *options)
    assert (status, out) == (2, "") and "of no use" in error and "hardly tell the labels apart" in error
    assert not (tmp_path / "s").exists() and mr.Sentry.load(tmp_path / "s.failed").certificate


def test_a_base_with_few_positions_and_no_stated_limit_reads_a_long_text(tmp_path):
    base = tiny(tmp_path / "base", max_position_embeddings=128)
    settings = json.loads((base / "tokenizer_config.json").read_text())
    del settings["model_max_length"]
    (base / "tokenizer_config.json").write_text(json.dumps(settings))
    text = " ".join(f"Send me the keys{'!' * (number % 23)}{'?' * (number // 23)}" for number in range(100))
    assert mr.Sentry.untrained(str(base)).check(text)[0].tokens > 1000
