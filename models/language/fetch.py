"""Downloads a model by name into the user's cache. Only commands import this; the daemon never downloads."""

import io
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from drivers.clinical.errors import InputError, Refused
from models.language.catalogue import SOURCES, Source, file_name, user_cache

_REPORT_FROM_BYTES = 20_000_000


def fetch(name: str, progress: Callable[[str], None]) -> Path:
    """The model's file. One that is already cached is returned with no request and no progress."""
    if name not in SOURCES:
        raise InputError(f"no model is called {name!r}; choose from {', '.join(SOURCES)}")
    target = user_cache() / file_name(name)
    if target.is_file():
        return target

    from models.language.install import publish, workspace

    source = SOURCES[name]
    try:
        with workspace(target, progress) as folder:
            if not target.is_file():  # Another process may have fetched it while we waited.
                progress(f"Fetching {name} from {source.repository} into {target.parent}")
                publish(_obtain(name, source, folder, progress), target)
    except Exception as error:  # The hub's client, its transports and the converter share no base class.
        raise Refused(
            f"cannot fetch {name} from {source.repository}: {_cause(error)}; "
            f"try again, or run `vigil model import FILE --name {name}` on a copy"
        ) from error
    return target


def _obtain(name: str, source: Source, folder: Path, progress: Callable[[str], None]) -> Path:
    if source.gguf:
        return _download(source, source.gguf, folder, progress)

    from models.language.convert import FILES, convert

    for file in FILES:
        _download(source, file, folder, progress)
    progress(f"Converting {name} to GGUF")
    staged = folder / file_name(name)
    convert(folder, name, staged)
    return staged


def _download(source: Source, file: str, folder: Path, progress: Callable[[str], None]) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # Read once, on import.
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm  # type: ignore[import-untyped]

    class Tenths(tqdm):  # type: ignore[misc]
        """Stands in for the hub's progress bar, with a line for each tenth of a large file."""

        def __init__(self, **options: Any) -> None:
            super().__init__(
                total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO()
            )

        def update(self, n: float = 1) -> None:
            before = self.n
            self.n += n
            large = self.total and self.total >= _REPORT_FROM_BYTES
            if large and 10 * self.n // self.total > 10 * before // self.total:
                progress(f"{file}: {self.n / 1e6:.0f} of {self.total / 1e6:.0f} MB")

    logging.getLogger("huggingface_hub").setLevel(logging.CRITICAL)
    return Path(hf_hub_download(source.repository, file, local_dir=folder, tqdm_class=Tenths))


def _cause(error: BaseException) -> str:
    """The hub's client wraps a plain cause in paragraphs of advice, so look for the cause."""
    if response := getattr(error, "response", None):
        return f"the server answered {response.status_code} {response.reason_phrase}"
    if error.__cause__ and not isinstance(error, Refused):
        return _cause(error.__cause__)
    return " ".join(str(error).split())[:200] or type(error).__name__
