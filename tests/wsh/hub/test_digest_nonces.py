import asyncio
import random

import pytest

from runtime.errors import OutageError
from runtime.repository.nonces import NonceStore
from wsh.cli.context import valid_project
from wsh.hub.digest_nonces import DigestNonces


@pytest.fixture(params=["sqlite", "postgres"])
async def replicas(request, project):
    if request.param == "postgres":
        with (project / "wsh.yaml").open("a") as file:
            file.write(f"repository: {request.getfixturevalue('postgres_url')}\n")
    checked = valid_project(project)
    made = [DigestNonces(checked, 420), DigestNonces(checked, 420)]
    yield made
    for each in made:
        await each.close()


async def test_each_nonce_is_taken_exactly_once_however_the_calls_share_writes(replicas):
    draw, taken, sent = random.Random(1), [], set()
    for round_ in range(12):
        # Repeats fall within a write, across replicas and across rounds; some rounds have none.
        pool = range(round_ * 20, round_ * 20 + 40) if round_ % 3 else range(-40 * round_ - 40, -40 * round_)
        nonces = [b"%d" % n for n in (draw.choices if round_ % 3 else draw.sample)(pool, k=20)]
        answers = await asyncio.gather(*(draw.choice(replicas).claim(each) for each in nonces))
        taken += [nonce for nonce, first in zip(nonces, answers, strict=True) if first]
        sent.update(nonces)
    assert sorted(taken) == sorted(sent)


async def test_waiting_calls_share_writes_and_one_that_gives_up_stops_no_other(replicas, monkeypatch):
    sizes, claim = [], NonceStore.claim

    async def counted(store, nonces, *times):
        sizes.append(len(nonces))
        return await claim(store, nonces, *times)

    monkeypatch.setattr(NonceStore, "claim", counted)
    gone, *others = [replicas[0].claim(b"%d" % n) for n in range(300)]
    gone.cancel()
    assert all(await asyncio.gather(*others))
    assert sizes == [256, 44]


async def test_an_outage_lets_nobody_in_and_uses_up_no_nonce(replicas, monkeypatch):
    async def down(*_):
        raise OutageError("down")

    with monkeypatch.context() as patched:
        patched.setattr(NonceStore, "claim", down)
        failures = await asyncio.gather(*map(replicas[0].claim, (b"a", b"b")), return_exceptions=True)
    assert list(map(type, failures)) == [OutageError, OutageError]
    assert await replicas[0].claim(b"a")
