import json
import os
from dataclasses import dataclass

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from nnlogit_cli.cli.main import cli

os.environ["COLUMNS"] = "80"
settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail the run if a test is skipped.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        for report in reporter.stats["skipped"]:
            reporter.write_line(
                f"\nSkipped under --no-skips: {report.nodeid}: {report.longrepr[2]}"
            )
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def nnlogit(tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, stdin=None):
        done = CliRunner().invoke(cli, list(map(str, arguments)), stdin, catch_exceptions=False)
        assert status in (None, done.exit_code), done.stderr
        return Run(done.exit_code, done.stdout, done.stderr)

    return run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
