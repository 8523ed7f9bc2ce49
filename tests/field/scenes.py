"""The tests of this folder use only what a user has: the command line, a task file and a model server."""

import tomllib

import tomli_w

from tests.engine import toy

RUN = ("run", "task.toml", "--run-dir", "run")


def rewrite_task(project, **sections):
    path = project.path / "task.toml"
    path.write_text(tomli_w.dumps(tomllib.loads(path.read_text(encoding="utf-8")) | sections), encoding="utf-8")


def improve(request):
    return toy.reflect(request.prompt)
