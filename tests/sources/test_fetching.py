"""Public sets come by themselves. A server on loopback stands for GitHub, and a folder for the hub."""

import hashlib
import json
import os
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import datasets
import huggingface_hub
import pandas as pd
import pytest
from typer.testing import CliRunner

from masresearch import InputError, cli, sources, tasks
from masresearch.sources import _upstream
from masresearch.sources._public import _LOADERS

SUMS = json.dumps({"question": "Twice 2?", "answer": "2 + 2\n#### 4"}).encode()
FILES = {"test.jsonl": SUMS, "example_model_solutions.jsonl": b"{}"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path.rpartition("/")[2])
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", len(content or b"") + self.server.withheld)
        self.end_headers()
        self.wfile.write(content or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream(monkeypatch, tmp_path):
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
    catalogue = _upstream.catalogue()
    monkeypatch.setitem(catalogue, "gsm8k", replace(catalogue["gsm8k"], files=checksums))
    for name in ("mmlu", "commonsenseqa"):
        (tmp_path / name).mkdir()
        monkeypatch.setitem(catalogue, name, replace(catalogue[name], hub=str(tmp_path / name)))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(_upstream, "_cache", lambda: tmp_path / "cache")
    monkeypatch.delenv("MASRESEARCH_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = dict(FILES)
        server.asked = []
        server.withheld = 0
        monkeypatch.setattr(_upstream, "_GITHUB", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def cached(tmp_path):
    return sorted(path.name for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_a_set_is_fetched_once_on_first_use(upstream, caplog):
    assert not sources.available("gsm8k") and not upstream.asked
    assert list(tasks.gsm8k().answers.values()) == ["4"] and "Its licence: MIT" in caplog.text
    assert upstream.asked[0] == "/openai/grade-school-math/3101c7d5/grade_school_math/data/test.jsonl"
    assert sources.available("gsm8k") and len(sources.load("gsm8k")) == 1 and len(upstream.asked) == 2


def test_a_users_own_copy_wins_over_the_cache(upstream, tmp_path, monkeypatch):
    monkeypatch.setenv("MASRESEARCH_DATA", str(tmp_path))
    assert list(tasks.gsm8k().answers.values()) == ["4"]
    (tmp_path / "gsm8k").mkdir()
    (tmp_path / "gsm8k" / "test.jsonl").write_bytes(SUMS.replace(b"4", b"5"))
    assert list(tasks.gsm8k().answers.values()) == ["5"]


def test_a_changed_file_is_not_kept_and_the_others_are(upstream, tmp_path):
    upstream.files["example_model_solutions.jsonl"] = b"[]"
    with pytest.raises(InputError, match=r"solutions\.jsonl does not have the checksum"):
        tasks.gsm8k()
    assert cached(tmp_path) == ["test.jsonl"] and not sources.available("gsm8k")
    upstream.files = FILES
    assert tasks.gsm8k().questions and len(upstream.asked) == 3


def test_a_download_that_breaks_off_leaves_nothing_even_without_a_checksum(upstream, tmp_path):
    upstream.files["jailbreak_prompts.csv"] = b"prompt,community_id\nHello,1\n"
    upstream.withheld = 100
    with pytest.raises(InputError, match="Cannot fetch jailbreak_llms"):
        sources.load("jailbreak_llms")
    assert cached(tmp_path) == []
    upstream.withheld = 0
    assert list(sources.load("jailbreak_llms").text) == ["Hello"]


def test_offline_one_message_lists_all_that_is_missing(upstream, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="HF_HUB_OFFLINE is set") as caught:
        tasks.commonsense(1)
    assert str(caught.value).count("/test.json from http") == 7 and not upstream.asked


def test_a_file_that_is_not_listed_is_not_fetched(upstream):
    with pytest.raises(InputError, match=r"save http.*/gsm/other\.json in it as zeroeval_gsm/other\.json"):
        _upstream.public_file("zeroeval_gsm", "other.json")
    assert not upstream.asked


def test_the_command_prints_licences_and_goes_on_after_a_failure(upstream, tmp_path):
    listed = CliRunner().invoke(cli._app, ["data"])
    assert listed.stdout.count("not fetched") == len(_upstream.catalogue()) and not upstream.asked
    done = CliRunner().invoke(cli._app, ["data", "creak", "gsm8k", "true_false"])
    assert f"gsm8k\n  by Cobbe et al.\n  licence: MIT\n  {tmp_path / 'cache'}" in done.stdout
    assert isinstance(done.exception, InputError) and cached(tmp_path) == sorted(FILES)
    assert all(part in str(done.exception) for part in ("creak/dev.json", "HTTP 404", "neg_facts.csv"))
    assert "Did you mean 'gsm8k'" in str(CliRunner().invoke(cli._app, ["data", "gsm8"]).exception)


def publish(folder, configuration, split, records):
    pd.DataFrame(records).to_parquet(folder / "part.parquet")
    files = [{"split": split, "path": "part.parquet"}]
    card = {"configs": [{"config_name": configuration, "data_files": files}]}
    (folder / "README.md").write_text(f"---\n{json.dumps(card)}\n---\n")


def test_sets_on_the_hub_come_through_datasets(upstream, tmp_path):
    with pytest.raises(InputError, match=r"Cannot fetch mmlu from .* on the Hugging Face hub"):
        tasks.mmlu()
    assert not sources.available("mmlu")
    options = ["None", "neon", "tin", "2"]
    asked = [{"question": f"{each}?", "subject": each, "choices": options, "answer": 1} for each in ("anatomy", "law")]
    publish(tmp_path / "mmlu", "all", "test", asked)
    choices = {"label": list("ABCD"), "text": options}
    asked = [{"id": "7", "question": "law?", "question_concept": "gas", "choices": choices, "answerKey": "B"}]
    publish(tmp_path / "commonsenseqa", "default", "validation", asked)
    for task in (tasks.mmlu(subjects=["law"]), tasks.commonsenseqa()):
        assert [(q.text, list(q.options), task.answers[q.id]) for q in task.questions] == [("law?", options, 1)]
    assert cached(tmp_path) == ["anatomy_test.csv", "dev_rand_split.jsonl", "law_test.csv"]


def test_the_manual_credits_every_set():
    page = (Path(__file__).parents[2] / "docs" / "running.md").read_text("utf-8")
    assert [name for name in _upstream.catalogue() if f"| `{name}`" not in page] == []


@pytest.mark.slow
@pytest.mark.public_data
def test_the_catalogue_has_every_file_that_a_loader_reads_with_its_checksum(tmp_path, monkeypatch):
    monkeypatch.setattr(_upstream, "_cache", lambda: tmp_path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    for source in _upstream.catalogue().values():
        for name in [*source.files, *source.unchecked]:
            copy = Path(os.environ["MASRESEARCH_DATA"], source.name, name).resolve()
            assert source.files.get(name) in (None, hashlib.sha256(copy.read_bytes()).hexdigest()), copy
            (source.cached / name).parent.mkdir(parents=True, exist_ok=True)
            (source.cached / name).symlink_to(copy)
    for line in Path(os.environ["MASRESEARCH_DATA"], "infotabs", "tables.jsonl").read_bytes().splitlines():
        row = json.loads(line)
        (_upstream.catalogue()["infotabs"].cached / f"{row['table_id']}.json").write_text(json.dumps(row["table"]))
    monkeypatch.delenv("MASRESEARCH_DATA")
    assert all(sources.available(name) and len(sources.load(name)) for name in _LOADERS)
