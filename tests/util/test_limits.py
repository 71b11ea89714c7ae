"""Files past a limit are refused, under a cap on memory and processor time. A full disk loses nothing."""

import errno
import gzip
import json
import os
import sqlite3
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from masresearch import InputError, cli
from masresearch._util import files
from masresearch._util.settings import read_yaml
from masresearch.models._cache import Cache
from masresearch.sources import read_table

DEEP = "[" * 5000 + "]" * 5000
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 10))
ENTITIES = '<!ENTITY a0 "xxxxxxxxxx">' + "".join(f'<!ENTITY a{n} "{f"&a{n - 1};" * 10}">' for n in range(1, 10))
TEXTS = {
    "deep.yaml": (f"seeds: {DEEP}", "100 levels"),
    "indented.yaml": ("".join(f"{' ' * n}a:\n" for n in range(2000)), "100 levels"),
    "chained.yaml": ("a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 500)), "100 levels"),
    "aliases.yaml": (ALIASES, "1,000,000 characters"),
    "long.yaml": (f"a: &a {'x' * 10_000}\nb: [{'*a, ' * 10_000}]", "1,000,000 characters"),
    "circle.yaml": ("a: &a [*a]", "inside itself"),
    "deep.jsonl": (f'{{"text": {DEEP}, "label": 1}}', "100 levels"),
    "rather_deep.jsonl": (f'{{"text": {"[" * 200}{"]" * 200}, "label": 1}}', "100 levels"),
    "deep.json": (f'{{"edges": {DEEP}}}', "100 levels"),
    "deep.gml": ("graph [ " + "a [ " * 5000 + "] " * 5001, "100 levels"),
    "entities.graphml": (f"<!DOCTYPE graphml [{ENTITIES}]><graphml>&a9;</graphml>", "limit on input amplification"),
}
CAPPED = """
import json, resource, sys
import pyarrow.parquet
from pathlib import Path
from masresearch import InputError, graphs, sources
from masresearch._util.settings import read_yaml

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 300_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
readers = {".yaml": read_yaml} | dict.fromkeys([".json", ".gml", ".graphml"], graphs.read_graph)
messages = {}
# Arrow keeps the addresses that it has reserved, and the cap counts them.
for path in sorted(Path(sys.argv[1]).iterdir(), key=lambda path: path.suffix == ".parquet"):
    try:
        readers.get(path.suffix, sources.read_table)(path)
    except InputError as error:
        messages[path.name] = str(error)
print(json.dumps(messages))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_files_past_a_limit_are_refused_under_a_cap(tmp_path):
    for name, (text, _) in TEXTS.items():
        (tmp_path / name).write_text(text)
    # Each unpacks to 4 GB.
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(b"text,label\n") + gzip.compress(b"a,1\n" * 10**6) * 1000)
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"a" * 4 * 10**6) * 1000)
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", b" " * 20_000_000)
    repeated = pa.DictionaryArray.from_arrays(np.zeros(400_000, np.int8), ["a" * 10_000])
    parquet.write_table(pa.table({"text": repeated}), tmp_path / "rows.parquet", store_schema=False)
    (tmp_path / "quote.csv").write_text('text,label\n"' + f"{'a' * 999}\n" * 33_000)
    (tmp_path / "line.csv").write_text(f"text,label\n{'a' * 33_000_000},1\n")
    (tmp_path / "record.jsonl").write_text(json.dumps({"text": "a", "label": 1, "note": "a" * 33_000_000}))
    (tmp_path / "items.jsonl").write_text(json.dumps({"text": "a", "label": 1, "note": ["a" * 999] * 70_000}))
    wide = pa.DictionaryArray.from_arrays(np.zeros(512, np.int8), ["a" * 4_000_000])
    bombs = {"wide": wide, "list": pa.ListArray.from_arrays([0, 512], wide), "value": pa.array(["a" * 200_000_000])}
    for name, column in bombs.items():
        parquet.write_table(pa.table({"text": column}), tmp_path / f"{name}.parquet", compression="zstd")
    parquet.write_table(pa.table({"text": wide}), tmp_path / "bare.parquet", compression="zstd", store_schema=False)
    book = openpyxl.Workbook()
    for row in [("text", "label"), *[("a", 1)] * 5000]:
        book.active.append(row)
    book.active.merged_cells.add("B2:XFD1048576")
    book.save(tmp_path / "merged.xlsx")
    causes = {name: cause for name, (_, cause) in TEXTS.items()}
    causes |= dict.fromkeys(["quote.csv", "line.csv", "record.jsonl", "items.jsonl"], "32,000,000 characters")
    packed = [path.name for path in tmp_path.iterdir() if path.suffix in (".gz", ".xlsx", ".parquet")]
    causes |= dict.fromkeys(packed, "100 times its size")
    done = subprocess.run([sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    messages = json.loads(done.stdout)
    assert {name: messages.get(name) for name, cause in causes.items() if cause not in messages.get(name, "")} == {}


def test_files_at_a_limit_are_read(tmp_path):
    (tmp_path / "t.yaml").write_text(f"a: &a {{b: 1}}\nc: {{<<: *a, d: 2}}\ne: {'[' * 99}{']' * 99}")
    assert read_yaml(tmp_path / "t.yaml")["c"] == {"b": 1, "d": 2}
    (tmp_path / "t.json").write_text("[" * 100 + "]" * 100)
    assert files.read_json(tmp_path / "t.json")
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"text,label\n" + (b"a" * 100_000 + b",1\n") * 150))
    assert len(read_table(tmp_path / "t.csv.gz")) == 150


def full(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_full_disk_leaves_a_file_and_a_folder_whole(tmp_path, monkeypatch):
    files.write(tmp_path / "run" / "table", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"^Cannot write .*table: No space left on device\. Make room") as caught:
        files.write(tmp_path / "run" / "table", "new")
    assert caught.value.__cause__.errno == errno.ENOSPC
    with pytest.raises(InputError, match="run: No space"), files.new_folder(tmp_path / "run") as draft:
        files.write(draft / "table", "new")
    assert [path.name for path in tmp_path.rglob("*")] == ["run", "table"]
    assert (tmp_path / "run" / "table").read_text() == "old"


def test_a_full_disk_leaves_the_call_cache_whole(tmp_path, monkeypatch):
    cache, connect = Cache(tmp_path / "calls.sqlite"), sqlite3.connect
    cache.put({"old": 1})

    def cramped(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 4")
        return database

    monkeypatch.setattr(sqlite3, "connect", cramped)
    with pytest.raises(InputError, match=r"disk is full\. Make room"):
        cache.put({"new": "a" * 100_000})
    assert cache.get(["old", "new"]) == {"old": 1}


def test_the_command_line_reports_a_full_disk(monkeypatch, capsys):
    monkeypatch.setattr(cli, "_app", full)
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    assert "No space left on device" in capsys.readouterr().err
