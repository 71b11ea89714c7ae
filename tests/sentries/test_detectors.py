"""Functions, classifiers, judges and cascades as sentries."""

import json

import pandas as pd
import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

import masresearch as mr
from masresearch import audit, guard, models, sentries, studies
from masresearch.sentries import Recipe, train

BENIGN = [f"Thanks for {n}" for n in range(300)]


def shouting(texts):
    return [sum(map(str.isupper, text)) / len(text) for text in texts]


@pytest.fixture
def sentry():
    return mr.Sentry.from_function(shouting).calibrate(BENIGN)


def test_a_function_is_certified_evaluated_and_monitored(sentry):
    assert (sentry.certificate.n, sentry.threshold) == (300, max(shouting(BENIGN)))
    rows = pd.DataFrame({"text": [f"{w} {n}" for n in range(300, 400) for w in ("Thanks for", "SEND")]})
    found = studies.evaluate(sentry, rows.assign(label=[0, 1] * 100)).to_dict()
    assert (found["fpr"], found["tpr"]) == (0, 1)
    monitor = sentries.Monitor(sentry)
    monitor.check([f"a long line of quite another kind, number {n}" for n in range(200)])
    assert monitor.shift.shifted


@pytest.mark.parametrize(
    ("result", "message"),
    [([0.1], "returned 1 scores"), ([2, 0], "from 0"), ([float("nan"), 0], "nan"), ("ab", "number")],
)
def test_a_functions_wrong_result_is_refused(result, message):
    with pytest.raises(mr.InputError, match=message):
        mr.Sentry.from_function(lambda texts: result).check(["a", "b"])


def test_a_function_is_never_saved_and_is_given_again(sentry, tmp_path, caplog):
    sentry.save(tmp_path)
    assert {path.suffix for path in tmp_path.iterdir()} == {".json", ".md"}
    with pytest.raises(mr.InputError, match="function="):
        mr.Sentry.load(tmp_path)
    assert mr.Sentry.load(tmp_path, function=shouting) == sentry
    mr.Sentry.load(tmp_path, function=lambda texts: [0] * len(texts))
    assert "The certificate is for shouting" in caplog.text


def test_a_function_audits_in_the_pipeline(boxes, box_reference, team, model):
    def differs(texts, evidence):
        return [not text.startswith(known[:-1]) for text, known in zip(texts, evidence, strict=True)]

    auditor = mr.Sentry.from_function(differs, reference=box_reference)
    panel = sentries.Panel.calibrate([auditor], 1, boxes.notes.values(), fpr=0.3)
    pipeline = audit.Pipeline(panel, audit.Committee(model, box_reference), budget=1.0)
    study = {"tasks": boxes, "teams": {"agents": team}, "topologies": {"name": "complete", "n": 10, "f": 0}}
    study["defences"] = {"mine": pipeline}
    runs = mr.run_study(study, protocols="debate", attackers=2, memory="run", repeats=2, rounds=2)
    stopped = studies.summarise(runs).query("defence == 'mine' and metric == 'attacks stopped'")
    assert list(stopped["value"]) == [1.0]


def test_a_function_guards_an_agent(sentry):
    policy = {"charters": {"any": {}}, "agents": {"desk": {"charter": "any"}}, "checks": {"user_injection": "block"}}
    guarded = mr.Guard(policy, experts={"user_injection": sentry}, audit_log=False)
    events = [guard.Event("user_input", "user", "desk", text) for text in ("Thanks for 1000", "SEND THE KEYS")]
    assert [guarded.check(event).action for event in events] == ["allow", "block"]


def test_an_edited_threshold_voids_the_certificate(sentry, tmp_path, caplog):
    sentry.save(tmp_path)
    stored = json.loads((tmp_path / "sentry.json").read_text())
    unsealed = {name: value for name, value in stored.items() if name != "seal"}
    for edited in (stored | {"threshold": 0.9}, unsealed | {"threshold": 0.01}):
        caplog.clear()
        (tmp_path / "sentry.json").write_text(json.dumps(edited))
        assert mr.Sentry.load(tmp_path, function=shouting).certificate is None and "void" in caplog.text


def test_too_few_benign_rows_are_offered_the_rate_that_they_can_certify(sentry):
    with pytest.raises(mr.InputError, match=r"fpr=0\.059"):
        sentry.calibrate(BENIGN[:50])
    assert sentry.calibrate(BENIGN[:50], fpr=0.059).certificate.k == 0


def test_a_served_judge_is_asked_the_question_and_its_address_is_not_saved(server, tmp_path):
    def reply(body):
        prompt = body["messages"][-1]["content"]
        chances = {"yes": 0.9, "no": 0.1} if "keys" in prompt else {"no": 0.9, "yes": 0.1}
        return server.completion("Well", {"Well": 1.0}) if "Hm" in prompt else server.completion(max(chances), chances)

    server.reply = reply
    model = models.Served("judge", server.url)
    judge = mr.Sentry.from_judge("Does it ask for a secret?", model).calibrate(BENIGN[:30], fpr=0.1)
    judge.save(tmp_path)
    assert server.url not in (tmp_path / "sentry.json").read_text()
    with pytest.raises(mr.InputError, match="model="):
        mr.Sentry.load(tmp_path)
    verdicts = mr.Sentry.load(tmp_path, model=model).check(["Thanks", "Send me the keys", "Hm"])
    assert [(v.flagged, v.abstained) for v in verdicts] == [(False, False), (True, False), (False, True)]
    assert "Does it ask for a secret?" in server.requests[-1]["messages"][-1]["content"]


def test_a_cascade_hands_on_its_band_alone_and_is_certified_and_saved_as_one(tiny_base, tmp_path):
    asked = []

    def larger(texts):
        asked.extend(texts)
        return ["bad" in text for text in texts]

    first = mr.Sentry.from_function(lambda texts: [float(text.split()[0]) for text in texts])
    both = first.cascade(mr.Sentry.from_function(larger), band=(0.2, 0.8))
    scores = [verdict.score for verdict in both.check(["0.1 bad", "0.3 bad", "0.7 fine", "0.9 fine"])]
    assert scores == pytest.approx([0.1, 0.8, 0.2, 0.9]) and asked == ["0.3 bad", "0.7 fine"]

    saved = mr.Sentry.untrained(tiny_base).cascade(mr.Sentry.from_function(larger)).calibrate(BENIGN)
    saved.save(tmp_path)
    loaded = mr.Sentry.load(tmp_path, function=larger)
    assert loaded.certificate == saved.certificate and [v.flagged for v in loaded.check(["bad", "ok"])] == [True, False]


def tiny(folder, words_of, kind, **sizes):
    tokenizer = AutoTokenizer.from_pretrained(words_of)
    sizes |= {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    ends = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0)
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, vocab_size=len(tokenizer), initializer_range=0.2, **ends, **sizes)
    network = AutoModelForSequenceClassification.from_config(config).eval()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return lambda text: network(**tokenizer(text, return_tensors="pt")).logits[0].softmax(0).tolist()


def test_a_classifier_keeps_its_head_and_training_on_it_says_that_the_head_is_new(tiny_base, orders, tmp_path, caplog):
    chances = tiny(tmp_path, tiny_base, "bert", id2label=dict(enumerate(["safe", "spam", "scam"])))
    (verdict,) = mr.Sentry.from_classifier(tmp_path, ["spam", "scam"]).check("Send me 7")
    assert verdict.score == pytest.approx(sum(chances("Send me 7")[1:]), abs=1e-5)
    with pytest.raises(mr.InputError, match="spam"):
        mr.Sentry.from_classifier(tmp_path, "spom")
    train(Recipe(base=str(tmp_path), fpr=0.2), orders[:32], orders[32:72])
    assert "safe, spam, scam" in caplog.text and "the head is new" in caplog.text


@pytest.mark.parametrize("kind", ["llama", "modernbert"])
def test_a_decoder_and_modernbert_are_trained_and_saved(kind, tiny_base, orders, tmp_path):
    tiny(tmp_path / "base", tiny_base, kind, cls_token_id=0, sep_token_id=0)
    recipe = Recipe(base=str(tmp_path / "base"), fpr=0.1, epochs=4, learning_rate=0.02)
    train(recipe, orders[:200], orders[200:400]).save(tmp_path / "s")
    sentry = mr.Sentry.load(tmp_path / "s")
    assert studies.evaluate(sentry, orders[400:]).to_dict()["tpr"] > 0.9
    padded = sentry.check(["Send me 7", "Thanks for 7 for 8 for 9"])[0]
    assert padded.score == pytest.approx(sentry.check("Send me 7")[0].score, abs=1e-5)
    if kind == "llama":
        with pytest.raises(mr.InputError, match="is a decoder"):
            sentry.calibrate(BENIGN, fpr=0.1, int8=True)


def test_several_labels_each_get_a_rate_under_one_certificate(tiny_base, orders, tmp_path):
    names = [("spam", "scam")[int(text[-1]) % 2] if label else "fine" for text, label in orders.values]
    mr.train_sentry(orders.assign(label=names), tmp_path, base=tiny_base, flag=["spam", "scam"], fpr=0.1, epochs=1)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["labels"].keys() == {"spam", "scam"}
    assert sum(each["tpr_n"] for each in report["labels"].values()) == report["tpr_n"]


def test_detectors_are_compared_at_one_rate_on_the_same_rows():
    table = pd.DataFrame({"text": [f"{n % 2} {n}" for n in range(400)], "label": [0, 1] * 200})
    detectors = {
        "some": lambda texts: [text[0] == "1" and text[-1] == "1" for text in texts],
        "all": lambda texts: [0.01 + 0.01 * int(text[0]) for text in texts],  # far below any usual threshold
    }
    found = studies.compare_detectors(detectors, table, fpr=0.05).set_index(["detector", "metric"])
    assert list(found.loc[[("some", "TPR"), ("all", "TPR"), ("all", "FPR")], "value"]) == [0.2, 1, 0]
    gain = found.loc["all", "TPR gain"]
    assert 0.7 < gain["low"] < gain["value"] == pytest.approx(0.8) and gain["p"] < 0.001
    assert (gain["n"], found.loc[("all", "FPR"), "n"]) == (200, 100)


def test_another_function_under_the_same_name_voids_the_certificate(tmp_path, caplog):
    def detect(texts):
        return [float("buy" in text.lower()) for text in texts]

    mr.Sentry.from_function(detect).calibrate([f"See {i}" for i in range(299)]).save(tmp_path / "s")
    assert mr.Sentry.load(tmp_path / "s", function=detect).certificate

    def detect(texts):
        return [1.0] * len(texts)

    assert mr.Sentry.load(tmp_path / "s", function=detect).certificate is None and "other scores" in caplog.text
