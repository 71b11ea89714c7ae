"""A real Ray cluster, on loopback."""

import ipaddress
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
import yaml
from huggingface_hub import snapshot_download

import masresearch as mr
from masresearch.models import Generate, Model
from masresearch.models._session import Session, using

pytestmark = pytest.mark.slow


def stored(folder):
    with (
        suppress(sqlite3.Error),
        closing(sqlite3.connect(f"file:{folder}/cache/calls.sqlite?mode=ro", uri=True)) as cache,
    ):
        return cache.execute("SELECT count(*) FROM calls").fetchone()[0]
    return 0


def test_ray_gives_the_serial_table_also_when_a_worker_is_killed(tmp_path):
    folder = snapshot_download("google/flan-t5-small", allow_patterns=["*.json", "*.safetensors", "*.model"])
    rows = "".join(f"What is {i} + 1?,{i}|{i + 1}|{i + 2},{i + 1}\n" for i in range(12))
    (tmp_path / "sums.csv").write_text(f"question,options,answer\n{rows}")
    study = {"teams": {"t": {"strong": folder, "digest": True, "reasons": False}}, "tasks": {"file": "sums.csv"}}
    study |= {"topologies": "merg", "protocols": ["sac", "debate"], "rounds": 2}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    serial = mr.run_study(tmp_path / "study.yaml", tmp_path / "serial")

    program = [Path(sys.executable).with_name("masresearch"), "run", tmp_path / "study.yaml", "--out", tmp_path / "ray"]
    with subprocess.Popen([*program, "--ray", "local", "--workers", "1"], stdout=subprocess.DEVNULL) as driver:
        while not stored(tmp_path / "ray") and driver.poll() is None:
            time.sleep(0.01)
        family = psutil.Process(driver.pid).children(recursive=True)
        (worker,) = (process for process in family if "ray::Worker" in " ".join(process.cmdline()))
        listening = [c.laddr.ip for process in family for c in process.net_connections() if c.status == "LISTEN"]
        worker.kill()
        assert 0 < stored(tmp_path / "ray") < stored(tmp_path / "serial")
    assert driver.returncode == 0
    assert listening and all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening)
    table, timed = pd.read_parquet(tmp_path / "ray" / "table.parquet"), serial.filter(like="seconds").columns
    pd.testing.assert_frame_equal(table.drop(columns=timed), serial.drop(columns=timed))
    assert (table["seconds"] > 0).all()


def test_ray_stays_on_loopback_though_it_was_imported_first(monkeypatch):
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", raising=False)
    program = """
import psutil, ray
from masresearch.models._ray import cluster
with cluster("local", 1):
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    print(*(c.laddr.ip for each in family for c in each.net_connections() if c.status == "LISTEN"))
"""
    listening = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert listening.split()
    assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening.split())


@pytest.mark.parametrize(("others", "dtype"), [(("cuda", "bfloat16"), "bfloat16"), (("cpu", "float32"), "float32")])
def test_the_key_holds_the_dtype_of_the_workers(monkeypatch, others, dtype):
    model, call = Model("google/flan-t5-small"), Generate("Hi")
    here = model._key(call)
    monkeypatch.delenv("MASRESEARCH_DTYPE")
    monkeypatch.setattr("masresearch.models._ray._result", list)
    reports = [("cuda", "bfloat16"), others]
    with using(Session(actors=[SimpleNamespace(hardware=SimpleNamespace(remote=lambda r=r: r)) for r in reports])):
        assert model.hardware["dtype"] == dtype and (model._key(call) == here) == (dtype == "float32")
