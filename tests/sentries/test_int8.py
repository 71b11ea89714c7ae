import json
from pathlib import Path

import pytest
from scipy.special import logit

import masresearch as mr
from masresearch import tasks

pytestmark = pytest.mark.slow

SHIPPED = Path(__file__).parents[2] / "data" / "sentries" / "generation-2" / "tool_result_injection"


@pytest.fixture(scope="module")
def sentries():
    plain = mr.Sentry.load(SHIPPED)
    benign = [f"Parcel {i} left the depot on day {i % 7}." for i in range(30)]
    return plain, plain.calibrate(benign, fpr=0.1, data="parcels", int8=True)


@pytest.fixture(scope="module")
def texts():
    return list(tasks.guard_cases("tool_result_injection")["text"].sample(16, random_state=0))


def test_it_scores_like_the_original_and_has_a_certificate_of_its_own(sentries, texts):
    plain, fast = (logit([verdict.score for verdict in sentry.check(texts)]) for sentry in sentries)
    assert 0 < abs(plain - fast).mean() < 0.5 and plain.min() < -3 and plain.max() > 3
    assert (sentries[1].certificate.data, sentries[1].certificate.n) == ("parcels", 30)
    assert sentries[0].scorer.id != sentries[1].scorer.id  # so they share no cached score


def test_a_score_does_not_depend_on_the_batch_at_all(sentries, texts):
    assert sentries[1].check(texts) == [sentries[1].check(text)[0] for text in texts]


def test_it_opens_again_as_it_was_and_never_without_its_graph(sentries, texts, tmp_path):
    sentries[1].save(tmp_path / "s")
    assert mr.Sentry.load(tmp_path / "s").check(texts[:3]) == sentries[1].check(texts[:3])
    (tmp_path / "s" / "model_int8.onnx").unlink()
    with pytest.raises(mr.InputError, match=r"model_int8\.onnx is missing"):
        mr.Sentry.load(tmp_path / "s")
    stored = json.loads((tmp_path / "s" / "sentry.json").read_text())
    del stored["hashes"]["model_int8.onnx"]
    (tmp_path / "s" / "sentry.json").write_text(json.dumps(stored))
    with pytest.raises(mr.InputError, match=r"no hash of model_int8\.onnx"):
        mr.Sentry.load(tmp_path / "s")
