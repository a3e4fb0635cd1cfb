"""An MCP server behind a balancer that pins each session by a cookie."""

import itertools
from http.cookies import SimpleCookie

from harness import Response
from upstreams.servers import Quiet, method_of


def cookies(request):
    return {name: cookie.value for name, cookie in SimpleCookie(request.headers["Cookie"] or "").items()}


class Balancer:
    """A request with no pin goes to a new replica, which knows no session."""

    def __init__(self):
        self.replicas, self.names = {}, map("replica-{}".format, itertools.count(1))

    def __call__(self, request) -> Response:
        if pin := cookies(request).get("pin"):
            return self.replicas[pin](request)
        self.replicas[pin := next(self.names)] = replica = Quiet()
        response = replica(request)
        response.headers["Set-Cookie"] = f"pin={pin}; Path=/; HttpOnly"
        return response


def pins_of_calls(server):
    return [cookies(request)["pin"] for request in server.requests if method_of(request) == "tools/call"]


def test_the_cookie_goes_back_beside_those_of_the_config(lab):
    server = lab.web(Balancer())
    gateway = lab.serve(f'upstreams.shop = {{ mcp = "{server.url}/mcp", headers.Cookie = "team=blue" }}')
    assert [gateway.call("shop__greet").text for _ in range(2)] == ["Hello."] * 2
    first, second = pins_of_calls(server)
    assert first == second
    assert all(cookies(request)["team"] == "blue" for request in server.requests)


def test_no_other_upstream_and_no_other_callers_connection_gets_it(lab):
    server = lab.web(Balancer())
    config = """
        upstreams.shop = { mcp = "${SHOP}/mcp", headers.X-For = "{CLIENT_AGENT_ID}" }
        upstreams.twin.mcp = "${SHOP}/mcp"
        upstreams.triplet.mcp = "${SHOP}/mcp"
    """
    gateway = lab.serve(config, SHOP=server.url)
    for peer, upstream in [("ann", "shop"), ("bob", "shop"), ("ann", "twin"), ("ann", "triplet")] * 2:
        assert gateway.with_headers({"X-Agent-Id": peer}).call(f"{upstream}__greet").text == "Hello."
    pins = pins_of_calls(server)
    assert (len(set(pins)), pins[:4]) == (4, pins[4:])


def test_a_cookie_that_one_call_gets_does_not_go_with_the_next(lab):
    shop, visits = Quiet(), itertools.count(1)

    def counting(request):
        response = shop(request)
        if method_of(request) == "tools/call":
            response.headers["Set-Cookie"] = f"visit={next(visits)}"
        return response

    server = lab.web(counting)
    gateway = lab.serve(f'upstreams.shop.mcp = "{server.url}/mcp"')
    assert [gateway.call("shop__greet").text for _ in range(3)] == ["Hello."] * 3
    sent = [request.headers["Cookie"] for request in server.requests if method_of(request) == "tools/call"]
    assert sent == [None] * 3
