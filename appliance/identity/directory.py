"""Who is enrolled, who is signed in, and the brake on guessing."""

import asyncio
import logging
from collections import Counter
from pathlib import Path

from pydantic import ValidationError

from appliance.clock import Clock
from appliance.identity.clinician import Clinician, LockedKey, UnlockedKey
from appliance.store.files import write_durably
from appliance.store.journal import Journal
from drivers.clinical.errors import Refused

log = logging.getLogger(__name__)

IDLE_S = 15 * 60
MAX_GUESSES = 5
LOCKOUT_S = 5 * 60


class SignedIn:
    """An unlocked key, held for one connection until it has been idle too long."""

    def __init__(self, key: UnlockedKey, clock: Clock) -> None:
        self.key = key
        self.used = clock.now()
        self._clock = clock

    def expired(self) -> bool:
        return self._clock.now() - self.used > IDLE_S


class Directory:
    def __init__(self, keys: Path, journal: Journal, clock: Clock) -> None:
        self._folder = keys / "users"
        self._journal = journal
        self._clock = clock
        self._keys: dict[str, LockedKey] = {}
        self._wrong: Counter[tuple[str, str]] = Counter()
        self._locked_until: dict[str, float] = {}
        self._one_at_a_time = asyncio.Lock()
        for path in sorted(self._folder.glob("*.json")):
            try:
                key = LockedKey.model_validate_json(path.read_bytes())
                self._keys[key.clinician.user] = key
            except ValidationError:
                log.warning("%s is damaged, so that user cannot sign in", path)

    def clinicians(self) -> list[Clinician]:
        return [key.clinician for key in self._keys.values()]

    async def enrol(self, user: str, name: str, role: str, password: str, pin: str, by: str) -> Clinician:
        user = user.strip().lower()
        async with self._one_at_a_time:
            if user in self._keys:
                raise Refused(f"the user {user} is already enrolled")
            if trouble := self._journal.trouble():
                raise Refused(f"nobody can be enrolled while the audit cannot be written: {trouble}")
            key = await asyncio.to_thread(LockedKey.create, user, name, role.strip().lower(), password, pin)
            clinician = key.clinician
            await self._journal.record_durably("user.enrolled", clinician.model_dump(), actor=by, ref=user)
            content = key.model_dump_json(indent=2).encode()
            await asyncio.to_thread(write_durably, self._folder / f"{user}.json", content)
            self._keys[user] = key
        return clinician

    async def sign_in(self, user: str, password: str) -> SignedIn:
        user = user.strip().lower()
        async with self._one_at_a_time:
            self._check_lockout(user)
            key = None
            if user in self._keys:
                key = await asyncio.to_thread(self._keys[user].unlock, password)
                self._count(user, "password", right=key is not None)
        if key is None:
            raise Refused("the user or the password is wrong")
        self._journal.record("user.signed_in", {}, actor=user)
        return SignedIn(key, self._clock)

    def key_for(self, signed_in: SignedIn, pin: str) -> UnlockedKey:
        """The key, for one signature."""
        user = signed_in.key.clinician.user
        self._check_lockout(user)
        right = signed_in.key.accepts(pin)
        self._count(user, "PIN", right=right)
        if not right:
            raise Refused("the PIN is wrong")
        signed_in.used = self._clock.now()
        return signed_in.key

    def _check_lockout(self, user: str) -> None:
        wait = self._locked_until.get(user, 0) - self._clock.now()
        if wait > 0:
            raise Refused(f"too many wrong guesses: {user} can try again in {wait:.0f} s")

    def _count(self, user: str, secret: str, *, right: bool) -> None:
        if right:
            del self._wrong[user, secret]
            return
        self._wrong[user, secret] += 1
        locked = self._wrong[user, secret] >= MAX_GUESSES
        if locked:
            self._locked_until[user] = self._clock.now() + LOCKOUT_S
        self._journal.record("user.wrong_secret", {"secret": secret, "locked": locked}, actor=user)
