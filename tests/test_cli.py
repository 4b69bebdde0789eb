import gzip
import os
import signal
import subprocess
import sys

import polars as pl
import pytest

import walkgate
from tests.helpers import ROLES, configure, days, games, start
from tests.test_gate import posix, soon

TABLE = games(200)
FLAGS = [part for role, column in ROLES.items() for part in (f"--{role}", column)] + ["--exclude", "good,fair,poor"]


@pytest.fixture
def file(tmp_path):
    days(TABLE, 0, 100).write_csv(tmp_path / "rows.csv")
    return tmp_path / "rows.csv"


def imported_by(code):
    done = subprocess.run([sys.executable, "-X", "importtime", *code], capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_no_numeric_library():
    modules = imported_by(["-m", "walkgate", "--help"])
    assert "typer" in modules and not modules & {
        "numpy",
        "polars",
        "scipy",
        "lightgbm",
        "pandas",
        "sklearn",
        "sqlalchemy",
        "httpx",
    }


def test_an_audit_imports_neither_scikit_learn_nor_a_database(file):
    modules = imported_by(["-m", "walkgate", "audit", file, *FLAGS])
    assert "polars" in modules and not modules & {"sklearn", "pandas", "sqlalchemy"}


def test_every_public_name_imports():
    assert len(walkgate.__all__) > 20 and all(getattr(walkgate, name) for name in walkgate.__all__)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_may_fork_once_it_has_imported_walkgate():
    """Polars hangs in a forked child if anything, such as a constant of ours, has used it in the parent."""
    code = """
import importlib, os, pkgutil, signal, walkgate
for found in pkgutil.walk_packages(walkgate.__path__, "walkgate."):
    if not found.name.endswith(("__main__", ".env")):
        importlib.import_module(found.name)
if not os.fork():
    signal.alarm(20)
    os._exit(walkgate.simulate_trades(3).is_empty())
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_json_equals_to_dict(cli, file):
    assert (
        cli("audit", file, *FLAGS, "--json").json
        == walkgate.audit(file, exclude=["good", "fair", "poor"], **ROLES).to_dict()
    )
    printed = cli(
        "compare",
        "-",
        *FLAGS,
        "--champion",
        "poor",
        "--challenger",
        "good",
        "--sequential",
        "--json",
        input=file.read_bytes(),
    )
    assert (
        printed.json == walkgate.compare(file, champion="poor", challenger="good", sequential=True, **ROLES).to_dict()
    )


def test_an_audit_reads_well_and_a_users_text_stays_text(cli, tmp_path):
    days(TABLE, 0, 100).rename({"strong": "[red]x\x1b[2J"}).with_columns(sport=pl.col("noise") > 0).write_csv(
        tmp_path / "odd.csv"
    )
    options = [
        "--segment",
        "sport",
        "--segments",
        "--placebo",
        "--baseline",
        "good",
        "--model",
        'model="logistic", decay="90d", tune=true',
    ]
    result = cli("audit", tmp_path / "odd.csv", *FLAGS, *options, "--forecasts", tmp_path / "forecasts.csv")
    text = " ".join(result.stdout.split())
    for expected in (
        "SKILL",
        "expect production to look like this",
        "[red]x",
        "effective rows",
        "Placebo",
        "good (yours)",
        "lambda",
    ):
        assert expected in text
    assert (
        "\x1b[2J" not in text
        and "fitting" in result.stderr
        and "prediction" in pl.read_csv(tmp_path / "forecasts.csv").columns
    )


def test_bad_input_exits_with_2_and_no_traceback(cli, file, tmp_path):
    assert (
        "Did you mean 'won'" in cli("audit", file, "--time", "at", "--label", "wno", "--json", status=2).json["error"]
    )
    assert "`time` is required" in cli("audit", file, status=2).stderr
    assert "walkgate init" in cli("status", "-C", tmp_path, status=2).stderr


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_loop_from_the_command_line(cli, file, tmp_path, monkeypatch, form):
    folder = tmp_path / "project"
    cli("init", file, *FLAGS, "-C", folder, *form)
    configure(walkgate.Project(folder), {"default": 'column = "poor"', "good": 'column = "good"'})
    cli("-C", folder, "retrain", *form)
    monkeypatch.chdir(folder)
    TABLE.write_parquet("all.parquet")
    for command, word in (
        ("import all.parquet", "added"),
        ("retrain", "promoted"),
        ("status", "champion"),
        ("predict all.parquet --out out.csv", "r000000"),
        ("rollback", "pinned"),
        ("resume", "lifted"),
        ("promote default --force --reason because", "because"),
        ("history --export folds.jsonl", "because"),
        ("replay --every 50d", "never"),
        ("ablate noise", "noise"),
        ("backup all.zip", "all.zip"),
        ("restore all.zip -C copy", "copy"),
    ):
        assert word in cli(*command.split(), *form).stdout.lower().replace("\n", ""), command
    configure(walkgate.Project(folder), alarms='stale_after = "0s"')
    assert "stale_rows" in cli("status", *form, status=3).stdout


SLEEPER = """
import pathlib, time, walkgate

@walkgate.formula()
def model(columns):
    pathlib.Path("fitting").touch()
    time.sleep(600)
"""


@posix
def test_ctrl_c_ends_a_retrain_in_the_middle_of_a_fit_and_changes_nothing(tmp_path):
    project = start(tmp_path, days(TABLE, 0, 100), {"default": 'model = "sleeper:model"'})
    (tmp_path / "sleeper.py").write_text(SLEEPER)
    with subprocess.Popen(
        [sys.executable, "-m", "walkgate", "retrain"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a job in the background ignores it
    ) as process:
        try:
            soon((tmp_path / "fitting").exists)
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == 130
        finally:
            process.kill()
    configure(project, {"default": 'model = "logistic"'})
    assert not project.history().events and project.retrain().action == "first_champion"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wide.csv", lambda: b"at,won" + b",x" * 20_000_000 + b"\n", "limit of 5,000"),
        ("cell.csv", lambda: b"at,won,x\n2026-01-01,1," + b"x" * 100_000_000 + b"\n", "100,000 bytes"),
        ("packed.csv.gz", lambda: gzip.compress(b"1,1,1\n" * 2_000_000, 6) * 40, "200 times its size"),
    ],
    ids=["columns", "cell", "unpacked"],
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, name, content, message):
    import resource

    (tmp_path / name).write_bytes(content())
    done = subprocess.run(
        [sys.executable, "-m", "walkgate", "audit", tmp_path / name, "--time", "at", "--label", "won"],
        capture_output=True,
        text=True,
        env=os.environ | {"POLARS_MAX_THREADS": "2"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
    )
    (tmp_path / name).unlink()
    assert done.returncode == 2 and message in done.stderr, done.stderr


def test_the_demo_tells_its_story(cli, tmp_path):
    demo = cli("demo", tmp_path, "--json").json
    assert demo["audit"]["random"]["low"] > demo["true_auc"] > demo["audit"]["walk_forward"]["low"]
    assert "promoted" in [night["action"] for night in demo["nights"]]
    assert (
        sum(one["status"] == "missing" for one in demo["skew_before"]["features"]) == 14 and demo["skew_after"]["clean"]
    )
    assert demo["verdict"]["verdict"] == "enforce"
    assert "overwrites nothing" in cli("demo", tmp_path, status=2).stderr
