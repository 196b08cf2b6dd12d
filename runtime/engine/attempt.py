"""Puts rows through the pipeline and into the targets as a whole, or not at all."""

from collections.abc import Awaitable, Callable

from runtime.engine.commit import Committer
from runtime.engine.isolation import Setback
from runtime.engine.references import References
from runtime.engine.stages import Harvest
from runtime.errors import RefusedError, StaleStateError


async def attempt(
    committer: Committer,
    harvest: Harvest,
    push: Callable[[], Awaitable[None]],
    *,
    may_reload: bool,
    references: References | None = None,
    at_start: bool = False,
) -> Setback | None:
    """Gives the first thing that went wrong, with its origin, once every target and all state are as they were.

    With `may_reload`, a key that a cache did not know of reloads the cache, and the rows get a second try.
    """
    await committer.savepoint(at_start=at_start)
    await push()
    outputs = harvest.take_outputs()
    if failures := harvest.take_failures():
        await committer.undo()
        return Setback(str(failures[0]), failures[0].origin)
    if references and (late := references.first_late_parent(outputs)) is not None:
        await committer.undo()
        return Setback("", late)  # Never the first origin, so the rows are only split there.
    try:
        await committer.write_all(outputs)
    except RefusedError as error:
        await committer.undo()
        if may_reload and isinstance(error, StaleStateError):
            await committer.reload()
            return await attempt(committer, harvest, push, may_reload=False)
        return Setback(str(error))
    await committer.release()
    return None
