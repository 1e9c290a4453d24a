"""The language worker: `python -P -m appliance.workers.language SOCKET PARENT_PID GGUF THREADS`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from appliance.api.messages import Empty
from appliance.workers.host import Host
from appliance.workers.messages import COMPLETE, FORGET, CompletionJob, ForgetJob, Health
from drivers.clinical.errors import Refused
from models.language.messages import Completion

if TYPE_CHECKING:
    from models.language.llama import LanguageModel


def _load() -> tuple["LanguageModel", Health]:
    from models.language.llama import LanguageModel  # Only now, once the network is out of its reach.

    model = LanguageModel(Path(sys.argv[3]), int(sys.argv[4]))
    return model, Health(state="ready", model=model.name, version=model.sha256, device=model.device)


def _complete(model: "LanguageModel", job: CompletionJob, should_stop: Callable[[], bool]) -> Completion:
    from models.language.llama import Stopped

    try:
        return model.complete(job.prompt, should_stop)
    except Stopped:
        raise Refused("the model missed its deadline") from None


def _forget(model: "LanguageModel", job: ForgetJob, _: object) -> Empty:
    model.forget(job.stay)
    return Empty()


if __name__ == "__main__":
    host = Host(_load)
    host.offer(COMPLETE, _complete)
    host.offer(FORGET, _forget)
    host.main(*sys.argv[1:3])
