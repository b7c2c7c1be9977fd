#!/usr/bin/env python3
"""Lints the two pipelines of docs/ci.md, and runs their shell commands for a push and for a request.

Needs arcsum, actionlint and check-jsonschema on the PATH, and PyYAML. The services' own parts, such as
their conditions and artifacts, are imitated here.
"""

import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

TOP = Path(__file__).resolve().parents[2]
Variables = dict[str, str]
Document = dict[str, Any]


@dataclass
class Event:
    name: str
    branch: str
    last_job: str
    passes: bool

    @property
    def is_request(self) -> bool:
        return self.branch != "main"


EVENTS = [
    Event("a push", "main", "release", True),
    Event("a request whose lines run", "tested", "coverage", True),
    Event("a request whose lines do not", "untested", "coverage", False),
]

# main moves on after both branches have left it, with lines that never run.
HISTORY = """
git init -q -b main; git config user.name test; git config user.email test@example.org
git add .; git commit -qm start
git switch -qc tested; sed -i 's/99L/98L/' lib/pricing.cpp; git commit -qam tested
git switch -qc untested main; echo 'int unused(int n) { return n + 1; }' >>lib/pricing.cpp; git commit -qam untested
git switch -q main; echo 'int later(int n) { return n + 2; }' >>src/main.cpp; git commit -qam later
"""


def shell(script: str, directory: Path, variables: Variables) -> subprocess.CompletedProcess[str]:
    command = ["bash", "-ec", script]
    return subprocess.run(command, cwd=directory, env=os.environ | variables, text=True, capture_output=True)


def must(script: str, directory: Path) -> str:
    done = shell(script, directory, {})
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stdout.strip()


def check_out(work: Path, event: Event, is_whole: bool) -> Path:
    """As GitHub does for a pull request, and GitLab for merged results: the merge with main."""
    job = Path(tempfile.mkdtemp(dir=work))
    depth = "" if is_whole else "--depth 1"
    ref = f"merged-{event.branch}" if event.is_request else "main"
    must(f"git clone -q {depth} --branch {ref} file://{work}/origin .", job)
    return job


def fill(text: str, context: Variables) -> str:
    def value_of(match: re.Match[str]) -> str:
        choice = re.fullmatch(r"(\S+) == '(.*)' && '(.*)' \|\| '(.*)'", match[1])
        if choice:
            return choice[3] if context[choice[1]] == choice[2] else choice[4]
        return context[match[1]]

    return re.sub(r"\$\{\{ (.*?) \}\}", value_of, text)


def run_github(pipeline: Document, event: Event, work: Path, number: int) -> dict[str, bool]:
    context = {"github.event_name": "pull_request" if event.is_request else "push", "secrets.ARCSUM_TOKEN": ""}
    variables = {name: fill(value, context) for name, value in pipeline["env"].items() if name != "ARCSUM_SERVER"}
    variables |= {"GITHUB_RUN_ID": str(number), "GITHUB_RUN_ATTEMPT": "1", "GITHUB_OUTPUT": str(work / "output")}
    variables["GITHUB_BASE_REF"] = "main" if event.is_request else ""
    results: dict[str, bool] = {}
    for name, job in pipeline["jobs"].items():
        if "if" in job and f"github.event_name == '{context['github.event_name']}'" != job["if"]:
            continue
        for shard in job.get("strategy", {}).get("matrix", {}).get("shard", [0]):
            context["matrix.shard"] = str(shard)
            directory = Path(tempfile.mkdtemp(dir=work))
            own = variables | {key: fill(value, context) for key, value in job.get("env", {}).items()}
            own["RUNNER_TEMP"] = tempfile.mkdtemp(dir=work)
            own["GITHUB_STEP_SUMMARY"] = own["RUNNER_TEMP"] + "/summary"
            for step in job["steps"]:
                action, options = step.get("uses", "").split("@")[0], step.get("with", {})
                if action == "actions/checkout":
                    directory = check_out(work, event, options.get("fetch-depth") == 0)
                elif action == "actions/upload-artifact":
                    shutil.copyfile(directory / options["path"], work / "artifact")
                elif action == "actions/download-artifact":
                    shutil.copyfile(work / "artifact", directory / "shop")
                else:
                    results[name] = results.get(name, True) and passes(fill(step["run"], context), directory, own, event)
        context["needs.instrument.outputs.build"] = (work / "output").read_text().split("=")[-1].strip()
    return results


def first_rule(rules: list[Document], variables: Variables) -> Document | None:
    for rule in rules:
        sides = [variables.get(side[1:], "") if side[0] == "$" else side.strip('"') for side in rule["if"].split(" == ")]
        if sides[0] == sides[1]:
            return rule
    return None


def run_gitlab(pipeline: Document, event: Event, work: Path, number: int) -> dict[str, bool]:
    variables = {"CI_DEFAULT_BRANCH": "main", "CI_JOB_ID": str(number)}
    if event.is_request:
        variables["CI_PIPELINE_SOURCE"] = "merge_request_event"
        variables["CI_MERGE_REQUEST_DIFF_BASE_SHA"] = must(f"git merge-base main {event.branch}", work / "origin")
        variables["CI_MERGE_REQUEST_TARGET_BRANCH_SHA"] = must("git rev-parse main", work / "origin")
    else:
        variables |= {"CI_PIPELINE_SOURCE": "push", "CI_COMMIT_BRANCH": "main"}
    workflow = first_rule(pipeline["workflow"]["rules"], variables)
    assert workflow, "there is no pipeline"
    variables |= pipeline["variables"] | workflow.get("variables", {})
    results: dict[str, bool] = {}
    for name, job in pipeline.items():
        if "script" not in job or ("rules" in job and not first_rule(job["rules"], variables)):
            continue
        for shard in range(1, job.get("parallel", 1) + 1):
            directory = check_out(work, event, job.get("variables", {}).get("GIT_DEPTH") == "0")
            if results:
                (directory / "build").mkdir()
                shutil.copy(work / "artifact", directory / "build/shop")
            own = variables | {"CI_NODE_INDEX": str(shard)}
            results[name] = results.get(name, True) and passes("\n".join(job["script"]), directory, own, event)
        if dotenv := job.get("artifacts", {}).get("reports", {}).get("dotenv"):
            variables["BUILD"] = (directory / dotenv).read_text().removeprefix("BUILD=").strip()
            shutil.copy(directory / "build/shop", work / "artifact")
    return results


def passes(script: str, directory: Path, variables: Variables, event: Event) -> bool:
    done = shell(script, directory, variables)
    is_the_gate = not event.passes and "only 0 of 1 changed line ran" in done.stderr
    assert done.returncode == 0 or is_the_gate, f"{script}\n{done.stdout}{done.stderr}"
    return done.returncode == 0


def check(work: Path) -> None:
    github, gitlab = re.findall(r"```yaml\n(.*?)```", (TOP / "docs/ci.md").read_text(), re.S)
    (work / "github.yml").write_text(github)
    (work / "gitlab.yml").write_text(gitlab)
    subprocess.run(["actionlint", work / "github.yml"], check=True)
    subprocess.run(["check-jsonschema", "--quiet", "--builtin-schema", "vendor.gitlab-ci", work / "gitlab.yml"], check=True)

    shutil.copytree(TOP / "tests/real/programs/shop", work / "origin")
    must(HISTORY, work / "origin")
    must("for b in tested untested; do git switch -qc merged-$b main; git merge -q --no-edit $b; done", work / "origin")
    # A runner that is kept has what earlier pipelines left in its spool.
    earlier = check_out(work, EVENTS[0], is_whole=False)
    shell("make PGO=--coverage; arcsum run never/registered -- build/shop 1", earlier, {})
    assert shell("arcsum spool send", earlier, {}).returncode == 1
    number = 0
    for service, run, text in [("GitHub", run_github, github), ("GitLab", run_gitlab, gitlab)]:
        for event in EVENTS:
            number += 1
            results = run(yaml.safe_load(text), event, work, number)
            assert results == {"instrument": True, "train": True, event.last_job: event.passes}, results
            print(f"{service}, {event.name}: {event.last_job} {'passes' if event.passes else 'fails'}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        serve = ["arcsum", "serve", "--quiet", "--data", f"{name}/data", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as daemon:
            try:
                assert daemon.stdout
                os.environ.update(ARCSUM_SERVER=daemon.stdout.readline().split()[-1], ARCSUM_SPOOL=f"{name}/spool")
                check(Path(name))
            finally:
                daemon.terminate()


if __name__ == "__main__":
    main()
