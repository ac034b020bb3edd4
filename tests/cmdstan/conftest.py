import os

import pytest

from lacewing.cli.cmdstan import tools
from lacewing.cli.cmdstan.scripts import Built
from lacewing.common.errors import Source
from lacewing.results import stan_csv

collect_ignore_glob = [] if os.name == "posix" else ["test_*"]


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Builds a program and runs it in this process. Gives its first output file, or else its message."""
    monkeypatch.chdir(tmp_path)

    def run(text, arguments, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.json").write_text(content)
        Built("m_model", Source("m.stan", text)).write(tmp_path / "m", False)
        code = tools.run_tool("run", ["m", "random", "seed=1", *arguments.split()])
        run.printed, errors = capfd.readouterr()
        return errors if code else stan_csv.read(min(tmp_path.glob("output*.csv"), key=lambda path: path.name))

    return run
