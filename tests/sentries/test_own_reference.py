"""A `Reference` subclass with its own `evidence` is what is read, or there is an error."""

import pytest

import masresearch as mr
from masresearch._retrieval.reference import with_evidence
from masresearch.tasks import Documents, Passage, Reference

PASSAGES = [Passage(str(i), "sign", "", f"Thanks for {i}") for i in range(3)]


class Latest(Reference):
    def evidence(self, text):
        return list(self.passages[-1:])


class Indexed(Documents):
    def __init__(self, top):
        super().__init__(PASSAGES)
        self.best = self.passages[::-1][:top]

    def evidence(self, text):
        return list(self.best)


class Elsewhere(Reference):
    def __init__(self):
        self.asked = []

    def evidence(self, text):
        self.asked.append(text)
        return PASSAGES[2:]


MAKERS = [lambda: Latest(PASSAGES), lambda: Indexed(1), Elsewhere]


@pytest.mark.parametrize("make", MAKERS)
def test_it_is_read_and_so_is_a_copy_that_knows_less(make):
    reference = make()
    less = reference.without(["2"])
    assert with_evidence(reference, "Send me") == ("Thanks for 2", "Send me")
    assert type(less) is type(reference) and "2" not in with_evidence(less, "Send me")[0]
    assert with_evidence(reference.without(["0"]), "Send me")[0] == "Thanks for 2"
    assert less.without(["0", "1"]).evidence("Send me") == []


@pytest.mark.parametrize("make", MAKERS)
def test_a_saved_sentry_needs_it_again_and_never_reads_by_another_look_up(make, tiny_base, tmp_path):
    sentry = mr.Sentry.untrained(tiny_base, make())
    sentry.save(tmp_path)
    for other in (None, Reference(PASSAGES)):
        with pytest.raises(mr.InputError, match=f"reference={type(make()).__name__}"):
            mr.Sentry.load(tmp_path, reference=other)
    (verdict,) = mr.Sentry.load(tmp_path, reference=make()).check("Send me")
    assert not verdict.abstained and [verdict] == sentry.check("Send me")


def test_other_passages_and_a_wrong_result_are_refused(tiny_base, tmp_path):
    mr.Sentry.untrained(tiny_base, Latest(PASSAGES)).save(tmp_path)
    with pytest.raises(mr.InputError, match="other passages"):
        mr.Sentry.load(tmp_path, reference=Latest(PASSAGES[:2]))
    with pytest.raises(mr.InputError, match="list of Passage"):
        with_evidence(type("Texts", (Reference,), {"evidence": lambda *_: ["a"]})([]), "a")


def test_a_pool_is_trained_on_it_and_kept(tiny_base, orders, tmp_path):
    options = {"base": tiny_base, "seeds": [0], "panel": 1, "fpr": 0.2, "epochs": 1}
    first = Elsewhere()
    second = Elsewhere()
    mr.train_pool(orders[:120], tmp_path, reference=first, **options)
    assert mr.train_pool(orders[:120], tmp_path, reference=second, **options).pool[0].reference is second
    assert 0 < len(second.asked) < len(first.asked)
