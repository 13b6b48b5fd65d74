"""Thirty students on one classroom server, each a websocket client that moves a slider every 2 to 6 seconds.

Usage: python -m benchmarks.classroom
"""

import asyncio
import http.client
import os
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import websockets
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from benchmarks.timing import show
from geoviz.settings import flag
from geoviz.views.table import Cell, Table
from tests.browser.driving import server
from tests.helpers import stop_worker

STUDENTS = 30
SECONDS = 60


class Task(NamedTuple):
    title: str
    page: str
    query: str
    slider: str
    values: list[float]


TASKS = [
    Task("Theory: errors", "theory", "topic=Errors", "n0", [*range(7, 200)]),
    Task("Theory: transport", "theory", "", "angle0", [*range(-90, 55, 5)]),
    Task("Theory: the map", "theory", "topic=Helps+or+hurts", "dim", [*range(21, 200)]),
    Task("Theory: worst case", "theory", "topic=Worst+case", "eps", [step / 20 for step in range(15, 60)]),
    Task("Playground: σ, which retrains", "playground", "", "sigma", [step / 20 for step in range(7, 31)]),
]


class Student:
    """Speaks Streamlit's protocol as a browser does, its polling included."""

    def __init__(self, socket: Any, task: Task, seed: int) -> None:
        self.socket = socket
        self.task = task
        self.seed = seed
        self.slider = ""
        self.fragment = ""
        self.value = 0.0
        self.commands = ""
        self.polled: tuple[str, float] | None = None

    async def rerun(self, fragment: str = "") -> None:
        message = BackMsg()
        state = message.rerun_script
        state.page_name = self.task.page
        state.fragment_id = fragment
        state.query_string = f"{self.task.query}&seed={self.seed}"
        if self.slider:
            state.widget_states.widgets.add(id=self.slider).double_array_value.data.append(self.value)
        await self.socket.send(message.SerializeToString())
        while True:
            answer = ForwardMsg.FromString(await self.socket.recv())
            element = answer.delta.new_element
            assert not element.HasField("exception")
            if element.slider.id.endswith(f"-{self.task.slider}"):
                self.slider = element.slider.id
                self.fragment = answer.delta.fragment_id
            self.commands = element.code.code_text or self.commands
            if answer.HasField("navigation"):  # only in a run of the whole page
                self.polled = None
            if answer.HasField("auto_rerun"):
                self.polled = answer.auto_rerun.fragment_id, answer.auto_rerun.interval
            if answer.HasField("script_finished") and answer.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                return

    async def think(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while self.polled and time.monotonic() + self.polled[1] < until:
            await asyncio.sleep(self.polled[1])
            await self.rerun(self.polled[0])
        await asyncio.sleep(until - time.monotonic())

    def sees_only_its_own(self) -> bool:
        words = self.commands.splitlines()[-1].split()
        own = {"--seed": self.seed, flag(self.task.slider): self.value}
        return all(float(words[words.index(name) + 1]) == value for name, value in own.items())


def cookies(port: int) -> str:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("GET", "/?token=lesson")
    return "; ".join(each.partition(";")[0] for each in connection.getresponse().headers.get_all("set-cookie", []))


async def attend(port: int, number: int, seconds: float, waits: dict[str, list[float]]) -> None:
    task = TASKS[number % len(TASKS)]
    draws = random.Random(number)
    options: dict[str, Any] = {"additional_headers": {"Cookie": cookies(port)}, "max_size": None, "proxy": None}
    async with websockets.connect(f"ws://127.0.0.1:{port}/_stcore/stream", compression=None, **options) as socket:
        student = Student(socket, task, seed=number + 1)
        end = time.monotonic() + seconds
        await asyncio.sleep(draws.uniform(0, 4))
        await student.rerun()
        student.value = task.values[0]
        while time.monotonic() < end:
            await student.think(draws.uniform(2, 6))
            student.value = draws.choice(task.values)
            started = time.monotonic()
            await student.rerun(student.fragment)
            waits[task.title].append(time.monotonic() - started)
            assert student.sees_only_its_own(), student.commands


async def lesson(port: int) -> dict[str, list[float]]:
    """The teacher opens each page first."""
    await asyncio.gather(*(attend(port, 100 + number, 8, defaultdict(list)) for number in range(len(TASKS))))
    waits: dict[str, list[float]] = defaultdict(list)
    await asyncio.gather(*(attend(port, number, SECONDS, waits) for number in range(STUDENTS)))
    return waits


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["GEOVIZ_HOME"] = home
        with server(Path(home), "--classroom", "--host=127.0.0.1", "--token=lesson") as address:
            waits = asyncio.run(lesson(int(address.rpartition(":")[2])))
        stop_worker(Path(home))
    waits["All"] = [wait for each in waits.values() for wait in each]
    rows: list[list[Cell]] = [
        [name, len(each), *np.percentile(each, [50, 95]).tolist()] for name, each in waits.items()
    ]
    columns = ["Control", "Moves", "Median, s", "95th percentile, s"]
    show(
        f"{STUDENTS} students; every answer was the asker's own",
        Table(columns, rows, dict.fromkeys(columns[2:], ".2f")),
    )


if __name__ == "__main__":
    main()
