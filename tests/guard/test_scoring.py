"""Sharing one sentry. The sentry is scripted, and the order of its batches is looked at, never the clock."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from masresearch.guard._threads import SERVING, SharedSentry
from masresearch.sentries import Verdict


class Scripted:
    scorer = SimpleNamespace(needs_context=False, labels_tokens=False)

    def __init__(self):
        self.go = threading.Event()
        self.batches = []

    def check(self, texts, context=None):
        self.go.wait()
        self.batches.append(list(texts))
        if "broken" in texts:
            raise RuntimeError("No.")
        return [Verdict(len(text) / 1000, False, False) for text in texts]


@pytest.fixture
def scorer():
    return SharedSentry(Scripted())


def test_short_texts_share_a_batch_and_wait_for_one_batch_of_a_long_page(scorer):
    def read(name, texts):
        SERVING.set(name)
        return scorer.check(texts)

    def until_waiting(count):
        while len(scorer._waiting) < count:
            time.sleep(0.001)

    with ThreadPoolExecutor(4) as pool:
        page = pool.submit(read, "page", [f"{number:100}" for number in range(300)])
        until_waiting(1)
        short = [pool.submit(read, name, [name]) for name in ("a", "bb", "ccc")]
        until_waiting(4)
        scorer.sentry.go.set()
    assert [each.result()[0].score for each in short] == [0.001, 0.002, 0.003] and len(page.result()) == 300
    assert sorted(scorer.sentry.batches[1]) == ["a", "bb", "ccc"] and len(scorer.sentry.batches) == 31


def test_a_text_is_read_once_and_a_failure_is_not_kept(scorer):
    scorer.sentry.go.set()
    assert scorer.check(["one", "one", "three"])[1:] == scorer.check(["one", "three"])
    assert scorer.sentry.batches == [["one", "three"]]
    with pytest.raises(RuntimeError):
        scorer.check(["broken", "four"])
    assert scorer.check(["four"])[0].score == 0.004
