"""Each task in both ways: as a program, and as the calls that a model would make itself, turn by turn."""

from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

from .server import COMPANIES, FAILED_STEPS, ISSUES, MIGRATING, PEOPLE, REPOSITORY, RUN, TAG

Calls = list[tuple[str, dict[str, Any]]]
Plan = Generator[Calls, list[Any], object]
"""Yields the calls of a turn, by operation id, and gets their results. Returns the answer."""


@dataclass(frozen=True)
class Need:
    """An operation, the words that find it, and the fields of its result that the program reads."""

    operation: str
    query: str
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    name: str
    question: str
    needs: list[Need]
    program: str
    plan: Callable[[], Plan]
    answer: object
    labelled: list[tuple[int, list[str]]] = field(default_factory=list)
    is_lookup: bool = False
    """Whether it has nothing to filter or join."""


def _release() -> Plan:
    [release] = yield [("repos/get-latest-release", REPOSITORY)]
    return {"tag": release["tag_name"]}


def _companies() -> Plan:
    [top] = yield [("repos/list-contributors", REPOSITORY | {"per_page": 5})]
    users = yield [("users/get-by-username", {"username": one["login"]}) for one in top]
    return {user["login"]: user["company"] for user in users}


def _failures() -> Plan:
    [run] = yield [("actions/list-jobs-for-workflow-run", {**REPOSITORY, "run_id": RUN})]
    return {
        job["name"]: step["name"] for job in run["jobs"] for step in job["steps"] if step["conclusion"] == "failure"
    }


def _workload() -> Plan:
    [issues] = yield [("issues/list-for-repo", {**REPOSITORY, "assignee": "*", "per_page": 100})]
    return Counter(user["login"] for issue in issues if "pull_request" not in issue for user in issue["assignees"])


def _migrations() -> Plan:
    [pulls] = yield [("pulls/list", REPOSITORY)]
    changes = yield [("pulls/list-files", REPOSITORY | {"pull_number": pull["number"]}) for pull in pulls]
    numbers = [
        pull["number"]
        for pull, files in zip(pulls, changes, strict=True)
        if any(file["filename"].startswith("migrations/") for file in files)
    ]
    body = {"labels": ["database"]}
    yield [("issues/add-labels", {**REPOSITORY, "issue_number": one, "body": body}) for one in numbers]
    return {"labelled": numbers}


TASKS = [
    Task(
        "Look up the latest release",
        "What is the latest release of acme/shop?",
        [Need("repos/get-latest-release", "get latest release", ("tag_name",))],
        """
        const release = await tools["github__repos_get-latest-release"]({owner: "acme", repo: "shop"});
        return {tag: release.tag_name};
        """,
        _release,
        {"tag": TAG},
        is_lookup=True,
    ),
    Task(
        "Join the top 5 contributors with their profiles",
        "Which companies do the top five contributors of acme/shop work for?",
        [
            Need("repos/list-contributors", "list repository contributors", ("login",)),
            Need("users/get-by-username", "get user by username", ("login", "company")),
        ],
        """
        const top = await tools["github__repos_list-contributors"]({owner: "acme", repo: "shop", per_page: 5});
        const users = await Promise.all(top.map(one => tools["github__users_get-by-username"]({username: one.login})));
        return Object.fromEntries(users.map(user => [user.login, user.company]));
        """,
        _companies,
        {login: COMPANIES[login] for login in PEOPLE[:5]},
    ),
    Task(
        "Filter a run's 20 jobs for the failed steps",
        f"Which steps of which jobs failed in the workflow run {RUN} of acme/shop?",
        [Need("actions/list-jobs-for-workflow-run", "list jobs for a workflow run", ("jobs", "steps", "conclusion"))],
        """
        const {jobs} = await tools["github__actions_list-jobs-for-workflow-run"](
          {owner: "acme", repo: "shop", run_id: 4711});
        return Object.fromEntries(jobs.flatMap(job =>
          job.steps.filter(step => step.conclusion === "failure").map(step => [job.name, step.name])));
        """,
        _failures,
        FAILED_STEPS,
    ),
    Task(
        "Count 40 issues by assignee",
        "How many open issues of acme/shop is each person assigned?",
        [Need("issues/list-for-repo", "list repository issues", ("assignees", "pull_request"))],
        """
        const issues = await tools["github__issues_list-for-repo"](
          {owner: "acme", repo: "shop", assignee: "*", per_page: 100});
        const counts = {};
        for (const issue of issues.filter(issue => !issue.pull_request))
          for (const {login} of issue.assignees) counts[login] = (counts[login] ?? 0) + 1;
        return counts;
        """,
        _workload,
        Counter(filter(None, ISSUES.values())),
    ),
    Task(
        "Join 12 pull requests with their files, and label 3",
        "Put the label `database` on each open pull request of acme/shop that changes a file in migrations/.",
        [
            Need("pulls/list", "list pull requests", ("number",)),
            Need("pulls/list-files", "list pull request files", ("filename",)),
            Need("issues/add-labels", "add labels to an issue"),
        ],
        """
        const repo = {owner: "acme", repo: "shop"};
        const pulls = await tools.github__pulls_list(repo);
        const changes = await Promise.all(pulls.map(pull =>
          tools["github__pulls_list-files"]({...repo, pull_number: pull.number})));
        const labelled = pulls.map(pull => pull.number).filter((_, place) =>
          changes[place].some(file => file.filename.startsWith("migrations/")));
        await Promise.all(labelled.map(issue_number =>
          tools["github__issues_add-labels"]({...repo, issue_number, body: {labels: ["database"]}})));
        return {labelled};
        """,
        _migrations,
        {"labelled": list(MIGRATING)},
        [(number, ["database"]) for number in MIGRATING],
    ),
]
