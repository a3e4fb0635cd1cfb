"""One made-up repository. Each response is GitHub's example with these facts put in, and is checked by its schema."""

import re
import urllib.parse
from typing import Any

from harness import Request, Response

from .description import Description

REPOSITORY: dict[str, Any] = {"owner": "acme", "repo": "shop"}
TAG = "v4.2.0"
COMPANIES = {"ada": "Acme", "bo": "Initech", "cy": "Acme", "di": "Globex", "ed": "Hooli", "flo": "Acme", "gus": "Acme"}
PEOPLE = list(COMPANIES)
RUN = 4711
JOBS = [f"test ({system}, {node})" for system in ("linux", "macos", "windows", "alpine") for node in range(20, 25)]
FAILED_STEPS = {JOBS[6]: "Install dependencies", JOBS[13]: "Run tests"}
ISSUES = {number: PEOPLE[number * number % 7] if number % 3 else None for number in range(101, 161)}
"""The assignee of each open issue."""
PULLS = range(201, 213)
MIGRATING = (203, 207, 210)

SENTENCE = "The checkout page shows the old total after a coupon is removed, until it is reloaded. "
HUNK = "@@ -12,7 +12,7 @@ function total(cart) {\n-  return sum(cart.lines);\n+  return sum(cart.lines) - rebate;\n"
# The schema of a label requires these, which some examples lack.
CURRENT = {"archived_at": None, "archived_by": None}


class Repository:
    def __init__(self, description: Description):
        self.description = description
        self.labelled: list[tuple[int, list[str]]] = []
        base = "/repos/{owner}/{repo}".format_map(REPOSITORY)
        self._labels = re.compile(rf"{base}/issues/(\d+)/labels")
        issues = [self._issue(number, assignee) for number, assignee in (ISSUES | dict.fromkeys(PULLS)).items()]
        self._responses = {
            f"{base}/releases/latest": self._made("repos/get-latest-release", tag_name=TAG, body=SENTENCE * 10),
            f"{base}/contributors": self._list(
                "repos/list-contributors",
                [{"login": login, "contributions": 900 - 100 * place} for place, login in enumerate(PEOPLE)],
            ),
            f"{base}/actions/runs/{RUN}/jobs": self._made(
                "actions/list-jobs-for-workflow-run", total_count=len(JOBS), jobs=[self._job(name) for name in JOBS]
            ),
            f"{base}/issues": self._list("issues/list-for-repo", issues),
            f"{base}/pulls": self._list("pulls/list", [self._pull(number) for number in PULLS]),
        }
        for login, company in COMPANIES.items():
            user = self._made("users/get-by-username", login=login, company=company, user_view_type="public")
            self._responses[f"/users/{login}"] = user
        for number in PULLS:
            self._responses[f"{base}/pulls/{number}/files"] = self._list("pulls/list-files", self._files(number))

    def answer(self, request: Request) -> Response:
        url = urllib.parse.urlsplit(request.path)
        if request.method == "POST" and (found := self._labels.fullmatch(url.path)):
            labels = request.json["labels"]
            self.labelled.append((int(found[1]), labels))
            return Response(self._list("issues/add-labels", [{"name": name} | CURRENT for name in labels]))
        if request.method != "GET" or url.path not in self._responses:
            return Response({"message": "Not Found"}, 404)
        body, query = self._responses[url.path], dict(urllib.parse.parse_qsl(url.query))
        if query.get("assignee") == "*":
            body = [issue for issue in body if issue["assignees"]]
        size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
        return Response(body[size * (page - 1) : size * page] if isinstance(body, list) else body)

    def _made(self, operation: str, **facts: object) -> Any:
        response = self.description.example(operation) | facts
        self.description.check(operation, response)
        return response

    def _list(self, operation: str, facts: list[dict[str, Any]]) -> Any:
        """A fact that is `...` takes its field away."""
        example = self.description.example(operation)[0]
        response = [{key: value for key, value in (example | own).items() if value is not ...} for own in facts]
        self.description.check(operation, response)
        return response

    def _job(self, name: str) -> dict[str, Any]:
        example = self.description.example("actions/list-jobs-for-workflow-run")["jobs"][0]
        names = ["Set up job", "Check out", "Set up Node", "Install dependencies", "Build", "Run tests", "Complete job"]
        steps = [
            example["steps"][0]
            | {"name": step, "number": number, "conclusion": "failure" if FAILED_STEPS.get(name) == step else "success"}
            for number, step in enumerate(names, 1)
        ]
        facts = {"name": name, "conclusion": "failure" if name in FAILED_STEPS else "success", "steps": steps}
        return {**example, **facts, "created_at": example["started_at"]}

    def _issue(self, number: int, assignee: str | None) -> dict[str, Any]:
        """The example has every optional part, which would make an issue about twice its usual size."""
        example = self.description.example("issues/list-for-repo")[0]
        user = assignee and example["user"] | {"login": assignee}
        facts = {"number": number, "body": SENTENCE * (2 + number % 9), "assignee": user}
        facts |= {"assignees": [user] if user else [], "milestone": None, "closed_by": None, "pinned_comment": None}
        return facts if number in PULLS else facts | {"pull_request": ...}

    def _pull(self, number: int) -> dict[str, Any]:
        facts = {"number": number, "body": SENTENCE * (2 + number % 9), "milestone": None, "assignee": None}
        labels = [label | CURRENT for label in self.description.example("pulls/list")[0]["labels"]]
        return facts | {"assignees": [], "requested_teams": [], "labels": labels}

    def _files(self, number: int) -> list[dict[str, Any]]:
        names = [f"src/cart/part{part}.js" for part in range(1 + number % 7)]
        names += [f"migrations/{number}.sql"] if number in MIGRATING else []
        return [{"filename": name, "patch": HUNK * (2 + place * 3)} for place, name in enumerate(names)]
