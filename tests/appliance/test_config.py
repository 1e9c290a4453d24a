import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.config.load import load_config
from drivers.clinical.errors import InputError

SMALLEST = """\
[[beds]]
name = "ICU-1"
setting = "icu"

[[feeds]]
protocol = "hl7"
listen = "127.0.0.1:2575"
bed = "ICU-1"

[language_model]
enabled = false
"""


def load(folder, text, encoding="utf-8"):
    (folder / "site.toml").write_bytes(text.encode(encoding))
    return load_config(folder / "site.toml")


def test_the_default_model_is_biomistral(tmp_path):
    assert load(tmp_path, SMALLEST).language_model.model == "biomistral-7b"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SMALLEST.replace("\n", "\r\n"), "utf-8-sig"),
        (SMALLEST, "utf-16"),
        (SMALLEST.replace('"icu"', '"ICU "').replace("protocol", "Protocol").replace("hl7", "HL7"), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_means_the_same(tmp_path, text, encoding):
    assert load(tmp_path, text, encoding) == load(tmp_path, SMALLEST)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("listen", "lisen", "line 7: feeds[1].lisen: unknown key; did you mean listen?"),
        (
            "[language_model]",
            "[language_modle]",
            "line 10: language_modle: unknown key; did you mean language_model?",
        ),
        (
            "enabled = false",
            "simulated = true",
            "line 11: language_model.simulated: this key belongs under another",
        ),
        ('"icu"', '"kitchen"', "beds[1].setting: Input should be 'theatre'"),
        (":2575", "", "feeds[1].listen: '127.0.0.1' is not an address"),
        ('bed = "ICU-1"', 'bed = "ICU-2"', "feeds[1].bed: there is no bed 'ICU-2'"),
        ('"hl7"', '"ge-s5"', "feeds[1]: ge-s5 needs port"),
        ('name = "ICU-1"', "name = ICU-1", "line 2"),
        ('"icu"', "\u201cicu\u201d", "use straight quotes"),
        ("false", 'false\n[rules.map_low]\nraise_when = "< 75"', "rules.map_low: raise_when"),
        ("false", "false\n[rules.map_lo]\nfor_s = 1", "rules.map_lo.text: this key is needed"),
        ("false", "false\nx = " + "[" * 5000, "nested more than"),
        ("false", "false\n#" + "x" * 2_000_000, "over the limit"),
        (SMALLEST, "", "no beds"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_gets_one_line_with_its_place(tmp_path, old, new, said):
    with pytest.raises(InputError) as error:
        load(tmp_path, SMALLEST.replace(old, new))
    assert said in str(error.value)
    assert str(error.value).startswith(str(tmp_path)) and "\n" not in str(error.value)


@given(st.integers(0, len(SMALLEST)), st.integers(0, 20), st.text(max_size=8))
def test_no_edit_gives_anything_but_a_configuration_or_an_input_error(tmp_path_factory, at, cut, text):
    try:
        assert load(tmp_path_factory.getbasetemp(), SMALLEST[:at] + text + SMALLEST[at + cut :]).beds
    except InputError as error:
        assert "site.toml: " in str(error)
