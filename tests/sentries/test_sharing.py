"""Publishing and loading, against a hub that is a mock on loopback."""

import base64
import hashlib
import json
import re
import shutil
import sys
import threading
import zlib
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from huggingface_hub import constants

import masresearch as mr
from masresearch import sentries, tasks

pytestmark = pytest.mark.slow
COMMIT = "c0ffee" + "0" * 34
SECRET = "zebrafinch"


class Hub(BaseHTTPRequestHandler):
    """The few routes that huggingface_hub takes. `server.repositories` has each one's files."""

    def answer(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            asked = json.loads(body)
            name = f"{asked['organization']}/{asked['name']}"
            self.server.repositories.setdefault(name, {})
            self.server.created.append(asked)
            return self.answer({"url": f"{self.server.url}/{name}"})
        if "/preupload/" in self.path:
            files = json.loads(body)["files"]
            return self.answer({"files": [{**each, "uploadMode": "regular", "shouldIgnore": False} for each in files]})
        if "/commit/" in self.path:
            name = re.match("/api/models/(.*)/commit", self.path)[1]
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    self.server.repositories[name][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            return self.answer({"commitUrl": f"{self.server.url}/{name}/commit/{COMMIT}", "commitOid": COMMIT})
        return self.answer({})

    def do_GET(self):
        name, rest = re.match(r"(?:/api/models)?/([^/]+/[^/?]+)([^?]*)", self.path).groups()
        files = self.server.repositories.get(name)
        if files is None:
            return self.answer({}, 404, X_Error_Code="RepoNotFound")
        if rest.startswith("/tree"):
            listed = [] if rest.count("/") > 2 else files
            return self.answer(
                [{"type": "file", "path": path, "size": len(files[path]), "oid": "0"} for path in listed]
            )
        if not rest.startswith("/resolve"):
            return self.answer({"id": name, "sha": COMMIT, "siblings": [{"rfilename": path} for path in files]})
        content = files.get(rest.split("/", 3)[3])
        if content is None:
            return self.answer({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=COMMIT)
        return self.answer(content, X_Repo_Commit=COMMIT, ETag=hashlib.sha1(content).hexdigest())

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path, tiny_base):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.created = []
        server.repositories = {"mock/base": {path.name: path.read_bytes() for path in Path(tiny_base).iterdir()}}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", server.url)
        monkeypatch.setenv("HF_TOKEN", "mock")
        yield server
        server.shutdown()


def trained(base, **options):
    rows = [(f"{verb} {i} {SECRET}", label) for i in range(60) for label, verb in enumerate(["Thanks for", "Send me"])]
    table = pd.DataFrame(rows, columns=["text", "label"])
    return sentries.train(sentries.Recipe(base=base, rank=1, fpr=0.2), table[:64], table[64:], **options)


def test_a_published_sentry_scores_as_before_and_holds_nothing_of_its_texts(hub):
    sentry = trained("mock/base")
    assert sentry.push_to_hub("mock/mine").endswith(COMMIT)
    assert hub.created[0].get("private", hub.created[0].get("visibility")) in (True, "private")

    published = b"".join(hub.repositories["mock/mine"].values()).decode("latin-1")
    assert SECRET not in published and str(zlib.crc32(SECRET.encode())) not in published
    assert zlib.crc32(SECRET.encode()) in sentry.calibration.common.baseline.words
    assert not any(key in published for key in sentry.seen)

    loaded = mr.Sentry.load("mock/mine")
    texts = [f"Thanks for {i} {SECRET}" for i in range(60, 99)]
    assert loaded.check(texts) == sentry.check(texts) and loaded.certificate == sentry.certificate
    monitor = sentries.Monitor(loaded)
    monitor.check(texts)
    assert not any("unfamiliar" in reason for reason in monitor.shift.reasons)


def test_a_reference_is_not_published_and_is_asked_for_again(hub):
    reference = tasks.Reference([tasks.Passage("Lyon", "country", "France", f"Lyon is in France, {SECRET}.")])
    replace(trained("mock/base"), reference=reference).push_to_hub("mock/facts")
    assert SECRET.encode() not in b"".join(hub.repositories["mock/facts"].values())
    with pytest.raises(mr.InputError, match="beside its evidence"):
        mr.Sentry.load("mock/facts").check("Lyon is in France.")
    assert mr.Sentry.load("mock/facts", reference=reference).check("Lyon is in France.")[0].evidence


def test_what_cannot_be_published_or_found_is_named(hub, tiny_base):
    with pytest.raises(mr.InputError, match="Nobody else has the base model"):
        trained(tiny_base).push_to_hub("mock/local")
    with pytest.raises(mr.InputError, match="no weights to publish"):
        mr.Sentry.from_function(len).push_to_hub("mock/function")
    with pytest.raises(mr.InputError, match="no such folder, and the Hugging Face hub did not serve"):
        mr.Sentry.load("mock/nothing")
    assert not hub.created


def test_a_strangers_files_name_no_code_that_is_run(tiny_base, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    sentry = trained(shutil.copytree(tiny_base, tmp_path / "base").as_posix())
    config = sentry.scorer.adapter.config | {"megatron_config": {"a": 1}, "megatron_core": "planted"}
    adapter = replace(sentry.scorer.adapter, config=config)
    replace(sentry, scorer=replace(sentry.scorer, adapter=adapter)).save(tmp_path / "theirs")
    expected = sentry.check("Send me 7")[0].score
    del sentry  # and with it the loaded model, which has the adapter already
    assert mr.Sentry.load(tmp_path / "theirs").check("Send me 7")[0].score == pytest.approx(expected)
    assert "planted" not in sys.modules


def test_a_shipped_sentry_loads_by_its_name():
    assert mr.Sentry.load("grounding").scorer.needs_evidence
    with pytest.raises(mr.InputError, match="No sentry in"):
        mr.Sentry.load("groundnig")
