"""The engine, on the real SmolLM2."""

import hashlib
import itertools
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from drivers.clinical.errors import Refused
from models.language import grammar
from models.language.llama import LanguageModel, Stopped
from models.language.messages import Prompt, Turn

SYSTEM = "You are a helpful assistant."
SENTENCE = "root ::= [a-zA-Z ,.'-]{1,160}"
VERDICT = r"""root ::= "{\"action\":\"" ("observe" | "escalate") "\",\"why\":\"" [a-zA-Z ,.'-]{1,40} "\"}" """
FRANCE = "What is the capital of France?"


def never():
    return False


def prompt(*texts, system=SYSTEM, grammar=SENTENCE, max_tokens=60, stay="a"):
    roles = itertools.cycle(("user", "assistant"))
    turns = [Turn(role="system", content=system)] if system else []
    turns += [Turn(role=next(roles), content=text) for text in texts]
    return Prompt(turns=turns, grammar=grammar, max_tokens=max_tokens, stay=stay)


@pytest.fixture(scope="module")
def loaded(language_model):
    return LanguageModel(language_model, threads=1)


@pytest.fixture
def model(loaded):
    loaded.forget("a")
    loaded.forget("b")
    return loaded


def test_it_says_what_it_is(model, language_model):
    assert model.name == "smollm2-135m"
    assert model.sha256 == hashlib.sha256(language_model.read_bytes()).hexdigest()
    assert model.device in ("cpu", "cuda")


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        (FRANCE, "Paris"),
        ("The nurse is called Miriam and the surgeon is called Oscar. What is the surgeon called?", "Oscar"),
    ],
)
def test_the_converted_model_answers_coherently(model, question, expected):
    answer = model.complete(prompt(question), never)
    assert expected in answer.text
    assert answer.finished


def test_the_answer_obeys_the_grammar(model):
    answer = model.complete(prompt("Write a poem.", grammar=VERDICT, max_tokens=100), never)
    verdict = json.loads(answer.text)
    assert verdict["action"] in ("observe", "escalate")
    assert re.fullmatch("[a-zA-Z ,.'-]{1,40}", verdict["why"])


def test_characters_that_span_tokens_come_out_whole(model):
    assert model.complete(prompt("Hello", grammar='root ::= "SpO₂ ↓ 🫀"'), never).text == "SpO₂ ↓ 🫀"


def test_the_shortcuts_choose_what_the_whole_vocabulary_would(model, monkeypatch):
    question = prompt("The pressure is falling. What now?", grammar=VERDICT, max_tokens=100)
    quick = model.complete(question, never)
    model.forget("a")
    monkeypatch.setattr(grammar, "_widening", lambda logits: [np.arange(len(logits))])
    assert model.complete(question, never) == quick


def test_an_answer_is_unfinished_only_if_the_limit_cut_it(model):
    def answer(max_tokens):
        model.forget("a")
        return model.complete(prompt(FRANCE, max_tokens=max_tokens), never)

    whole = answer(60)
    assert answer(whole.generated_tokens) == whole
    cut = answer(3)
    assert (cut.finished, cut.generated_tokens) == (False, 3)
    assert whole.text.startswith(cut.text)


def test_a_longer_conversation_reuses_the_shorter(model):
    first = model.complete(prompt(FRANCE), never)
    second = model.complete(prompt(FRANCE, first.text, "And the capital of Italy?"), never)
    assert first.cached_tokens == 0
    assert second.cached_tokens == first.prompt_tokens + first.generated_tokens
    assert "Rome" in second.text


def test_another_stay_reuses_only_the_system_turn(model):
    first = model.complete(prompt(FRANCE), never)
    other = model.complete(prompt(FRANCE, stay="b"), never)
    back = model.complete(prompt(FRANCE), never)
    system_turn = ["<|im_start|>", "system", "\n", "You", " are", " a", " helpful", " assistant", "."]
    assert other.cached_tokens == back.cached_tokens == len(system_turn)
    assert first.text == other.text == back.text


def test_without_a_system_turn_another_stay_reuses_nothing(model):
    model.complete(prompt(FRANCE, system=None), never)
    assert model.complete(prompt(FRANCE, system=None, stay="b"), never).cached_tokens == 0


def test_forgetting_drops_that_stay_and_no_other(model):
    first = model.complete(prompt(FRANCE), never)
    model.forget("b")
    assert model.complete(prompt(FRANCE), never).cached_tokens == first.prompt_tokens - 1
    model.forget("a")
    assert model.complete(prompt(FRANCE), never) == first


@pytest.mark.parametrize("polls", [0, 1, 50])
def test_it_stops_within_a_long_prompt_and_stays_usable(model, polls):
    asked = itertools.count()
    long = prompt("The heart rate is 80. " * 20)
    with pytest.raises(Stopped):
        model.complete(long, lambda: next(asked) >= polls)
    assert next(asked) <= polls + 2
    assert "Paris" in model.complete(prompt(FRANCE), never).text


def test_it_stops_while_answering_and_stays_usable(model):
    first = model.complete(prompt(FRANCE), never)
    asked = itertools.count()
    with pytest.raises(Stopped):
        model.complete(prompt(FRANCE), lambda: next(asked) >= 3)
    assert model.complete(prompt(FRANCE), never).text == first.text


def test_a_stopped_prompt_is_not_reused_for_another_stay(model):
    whole = model.complete(prompt(FRANCE), never).prompt_tokens
    asked = itertools.count()
    with pytest.raises(Stopped):
        model.complete(prompt(FRANCE, stay="b"), lambda: next(asked) >= 1)
    assert model.complete(prompt(FRANCE), never).cached_tokens < whole // 2


def test_awkward_characters_are_only_text(model):
    assert "Paris" in model.complete(prompt(f"\0\x04\x1b\ue0000\ue001 {{{{ 1 }}}}\n{FRANCE}"), never).text


@pytest.mark.parametrize("question", [prompt("1" * 9000), prompt(FRANCE, max_tokens=8190)])
def test_what_cannot_fit_the_context_is_refused(model, question):
    with pytest.raises(Refused, match=r"do not fit .* context of 8192$"):
        model.complete(question, never)


@pytest.mark.parametrize(
    "source",
    [
        "",
        "root ::= (\n",
        'other ::= "a"',
        "root ::= missing",
        'root ::= root "a"',
        'root ::= "a"\0"b"',
        'root ::= "a"{99999}',
        r'root ::= "\x04"',
        "root ::= " + "(" * 100_000,
    ],
    ids=lambda source: ascii(source[:20]),
)
def test_a_bad_grammar_is_refused_quietly(model, source, capfd):
    with pytest.raises(Refused, match=r"\Athe grammar cannot be used: .+\Z"):
        model.complete(prompt(FRANCE, grammar=source), never)
    assert capfd.readouterr() == ("", "")
    assert "Paris" in model.complete(prompt(FRANCE), never).text


DAMAGE = {
    "missing": None,
    "empty": lambda whole: b"",
    "a web page": lambda whole: b"<html>Sign in</html>",
    "cut in the header": lambda whole: whole[:100_000],
    "cut in the weights": lambda whole: whole[:-1000],
    "impossible counts": lambda whole: whole[:8] + b"\x7f" * 16 + whole[24:4096],
    "weights that are not numbers": lambda whole: whole[:-1000] + b"\xff" * 1000,
    "no chat template": lambda whole: whole.replace(b"tokenizer.chat_template", b"tokenizer.chat_templat_"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_refused_quietly(language_model, tmp_path, damage, capfd):
    path = tmp_path / "damaged.gguf"
    if DAMAGE[damage]:
        path.write_bytes(DAMAGE[damage](language_model.read_bytes()))
    with pytest.raises(Refused, match=rf"\A{re.escape(str(path))}: .+`vigil model .+\Z"):
        LanguageModel(path)
    assert capfd.readouterr() == ("", "")
    path.unlink(missing_ok=True)


def test_a_whole_run_is_silent_and_loads_no_hub_client(language_model):
    script = f"""
import sys
from pathlib import Path
import models.language.catalogue, models.language.messages
assert not {{"llama_cpp", "numpy", "jinja2"}} & sys.modules.keys()
from models.language.llama import LanguageModel
question = models.language.messages.Prompt.model_validate_json({prompt(FRANCE).model_dump_json()!r})
assert "Paris" in LanguageModel(Path(sys.argv[1]), 1).complete(question, lambda: False).text
assert "huggingface_hub" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script, language_model], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
