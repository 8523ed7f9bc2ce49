"""Drives an evaluator as the engine does: its loop on another thread, and this one serving as the caller."""

import asyncio
import threading
from concurrent.futures import Future

from gepa_tui.evaluation.evaluator import Job
from gepa_tui.evaluation.threads import Threads


def job(example=None, text="seed", position=0, batch=0, traces=True):
    return Job({"prompt": text}, example, position, "train", batch, traces)


def jobs(examples, **fields):
    return [job(example, position=position, **fields) for position, example in enumerate(examples)]


def drive(evaluator, scenario):
    threads, outcome = Threads(), Future()

    def engine():
        try:
            outcome.set_result(asyncio.run(scenario(threads)))
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            threads.close()

    evaluator.open()
    try:
        threading.Thread(target=engine, daemon=True).start()
        threads.serve_as_caller()
        return outcome.result()
    finally:
        evaluator.close()


def evaluate(evaluator, waiting):
    """The rollouts, with the exception in the place of a job that raised one."""

    async def scenario(threads):
        room = asyncio.Semaphore(evaluator.workers)

        async def run(group):
            async with room:
                try:
                    return await evaluator.run(group, threads)
                except Exception as error:
                    return [error]

        groups = [waiting] if evaluator.grouped else [[each] for each in waiting]
        return [rollout for result in await asyncio.gather(*map(run, groups)) for rollout in result]

    return drive(evaluator, scenario)


def records(evaluator, rollouts, component="prompt"):
    def scenario(threads):
        return evaluator.reflective_dataset({"prompt": "seed"}, rollouts, [component], threads)

    return drive(evaluator, scenario)[component]
