import pytest

from drivers.clinical.errors import Refused
from models.language.catalogue import DEFAULT, find_model, installed, user_cache


@pytest.fixture
def state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "state"


def test_a_path_comes_before_the_state_and_the_state_before_the_cache(state, tmp_path):
    assert user_cache() == tmp_path / "cache" / "vigil" / "models"
    for folder in (user_cache(), state, tmp_path):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "site-1.5.gguf").touch()
        assert find_model("site-1.5.gguf", state) == folder / "site-1.5.gguf"
    assert find_model("site-1.5", state) == state / "site-1.5.gguf"
    assert installed(state) == {"site-1.5": state / "site-1.5.gguf"}


@pytest.mark.parametrize(
    ("wanted", "file", "remedy"),
    [
        (DEFAULT, "biomistral-7b.gguf", "`vigil model fetch biomistral-7b`"),
        ("ours", "ours.gguf", "`vigil model import FILE --name ours`"),
        ("models/ours.gguf", "models/ours.gguf", "`vigil model import FILE`"),
        ("~nobody-here/a\nb.gguf", "b.gguf", "`vigil model import FILE`"),
    ],
)
def test_a_missing_model_names_the_file_and_the_remedy(state, wanted, file, remedy):
    with pytest.raises(Refused) as refusal:
        find_model(wanted, state)
    (line,) = str(refusal.value).splitlines()
    assert file in line
    assert remedy in line
