import asyncio

import pytest

from runtime.workflow.deadlines import Deadlines


def future():
    return asyncio.get_running_loop().create_future()


async def test_each_request_gets_its_whole_time_and_then_times_out():
    deadlines, clock = Deadlines(0.05), asyncio.get_running_loop().time

    async def waited(delay):
        await asyncio.sleep(delay)
        began, answer = clock(), future()
        with pytest.raises(TimeoutError):
            await deadlines.wait(answer)
        assert answer.done()  # so that nothing is committed for it
        return clock() - began

    assert min(await asyncio.gather(*map(waited, (0, 0, 0.03, 0.15)))) >= 0.05


async def test_an_answered_or_cancelled_request_leaves_the_next_its_deadline():
    deadlines, answers = Deadlines(0.02), [future(), future(), future()]
    waits = [asyncio.create_task(deadlines.wait(each)) for each in answers]
    await asyncio.sleep(0)
    answers[0].set_result("rows")
    waits[1].cancel()
    answered, cancelled, late = await asyncio.gather(*waits, return_exceptions=True)
    assert (answered, type(cancelled), type(late)) == ("rows", asyncio.CancelledError, TimeoutError)
    assert answers[1].cancelled()


async def test_zero_is_no_deadline():
    answer = future()
    asyncio.get_running_loop().call_later(0.01, answer.set_result, "rows")
    assert await Deadlines(0).wait(answer) == "rows"
