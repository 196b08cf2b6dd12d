"""Delivers pass-through files. All are written under hidden names before any gets its own."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path, PurePosixPath

from runtime.durability import sync_directory
from runtime.errors import WshError
from runtime.model.document import Text
from runtime.repository.subscriptions import Turn
from runtime.workflow.context import ActionContext
from runtime.workflow.given import confined_path
from wsh.topics.store import Store
from wsh.topics.store_records import Instance, PublishedFile
from wsh.topics.subscription_names import filled
from wsh.topics.subscription_stages import amend, delivery_of

_STAGED = "files"


async def deliver_files(
    context: ActionContext, store: Store, turn: Turn, instances: list[Instance], to: Text, *, replace: bool
) -> None:
    """A file that has been renamed is never written again, even if its reader has taken it away."""
    delivery, pattern = delivery_of(turn), str(confined_path(context.project, to, context.text_of))
    files = [(instance, file) for instance in instances for file in instance.files]
    finals = [
        Path(filled(pattern, delivery.facts | _facts(*each, turn.progress.sequence + number)))
        for number, each in enumerate(files, 1)
    ]
    hidden = [final.with_name(f".wsh-{delivery.token}-{index}") for index, final in enumerate(finals)]
    if twice := [path for path, count in Counter(finals).items() if count > 1]:
        raise WshError(f"several files would be named {twice[0]}; add ($sequence) to `files_to`")
    with _explained():
        if _STAGED not in delivery.done:
            for (instance, file), path in zip(files, hidden, strict=True):
                await _stage(store, turn, instance, file, path)
            await amend(turn, done=(*delivery.done, _STAGED))
        for path, final in zip(hidden, finals, strict=True):
            await asyncio.to_thread(_rename, path, final, replace)
            context.log.info("file delivered", file=str(final))


def _facts(instance: Instance, file: PublishedFile, sequence: int) -> dict[str, str]:
    name = PurePosixPath(file.name)
    own = {"file": file.name, "stem": name.stem, "extension": name.suffix.removeprefix(".")}
    return own | {
        "sequence": str(sequence),
        "instance": str(instance.id),
        "topic": instance.topic.partition("/")[2],
    }


async def _stage(store: Store, turn: Turn, instance: Instance, file: PublishedFile, path: Path) -> None:
    # Each try has a draft of its own, so one that was taken for dead spoils nothing.
    draft = path.with_name(f"{path.name}.{delivery_of(turn).tries}")
    try:
        await asyncio.to_thread(_prepare, path)
        with await asyncio.to_thread(draft.open, "wb") as output:
            async with aclosing(store.read_file(instance, file)) as chunks:
                async for chunk in chunks:
                    await asyncio.to_thread(output.write, chunk)
            output.flush()
            await asyncio.to_thread(os.fsync, output.fileno())
        await turn.confirm()
        await asyncio.to_thread(_rename, draft, path, True)
    finally:
        with suppress(OSError):
            await asyncio.to_thread(draft.unlink)


def _prepare(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    for debris in path.parent.glob(f"{path.name}.*"):
        debris.unlink(missing_ok=True)


def _rename(path: Path, final: Path, replace: bool) -> None:
    if not path.exists():  # An earlier try got this far.
        return
    if not replace and os.path.lexists(final):
        raise WshError(f"{final} is there already; move it away, or set `replace: true`")
    path.replace(final)
    sync_directory(final.parent)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WshError(
            f"cannot write {error.filename or 'a file'}: {error.strerror}; check `files_to` and its disk"
        ) from None
