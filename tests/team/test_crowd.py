"""Two hundred people on two replicas, while their tokens expire, rotate and are revoked.

`CROWD_SEED` chooses another run. It fixes what each person does, but not the order of the threads.
"""

import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from harness import Reply, free_port
from harness.process import PATIENCE
from operating.issuer import certificate
from team.people import Person, bearer, parked, reaches, who
from team.services import Service

SEED = int(os.environ.get("CROWD_SEED", "1"))
PEOPLE = 200
# Of the tokens that are given out in each round. A brief one is refreshed beforehand, and another once it is refused.
LIFETIMES = (1, 3600, 3600)


def test_no_token_is_sent_for_another_person_and_no_refresh_token_twice(lab, postgres, issuer, authority):
    personal = [Service(lab, authority, kind) for kind in ("session", "stateless", "a2a", "rest", "plugin")]
    exchanged = Service(lab, authority, "stateless", "exchanged")
    address = f"127.0.0.1:{free_port()}"
    config = f'store = "{postgres.database()}"\npublic_url = "http://{address}"\n' + issuer.config()
    # Fewer connections than people, so that they are closed and made again all the time.
    config += "".join(service.config("{ per_caller = true }", "max_connections = 24") for service in personal)
    config += exchanged.config(exchanged.exchange(), "max_connections = 24")
    env = {"SANDGATE_STORE_KEY": "the replicas' store key"}
    # Each consent loads the trusted certificates, which takes a debug build most of its time.
    env |= {"SSL_CERT_FILE": certificate(lab), "SSL_CERT_DIR": ""}
    replicas = [lab.serve(config, listen=address, **env), lab.serve(**env)]

    people = [lab.enter_context(Person(issuer, "person")) for _ in range(PEOPLE)]
    http = lab.enter_context(httpx.Client(timeout=PATIENCE, trust_env=False, verify=False))
    pool, beside = (lab.enter_context(ThreadPoolExecutor(threads)) for threads in (10, 20))
    made = []

    def call(person, service, replica) -> Reply:
        """Its note is the name of the person that it is for."""
        made.append((service.name, person.name))
        url, arguments = f"{replica.url}/api/v1/tools/{service.tool}", service.arguments(person.name)
        response = http.post(url, json=arguments, headers=bearer(person.token))
        return Reply(response.status_code, response.json())

    def consent(person, service, dice, by_calling):
        """Each step may reach either replica."""
        called, begun, finished = (dice.choice(replicas) for _ in range(3))
        task = parked(call(person, service, called)) if by_calling else None
        callback = person.begin(f"{begun.url}/connect/{service.account}?for={person.caller}")
        person.finish(callback.replace(replicas[0].url, finished.url))
        if task:
            assert who(reaches(person.at(called), task, "completed")) == person.name

    def live(number):
        person, dice = people[number], random.Random(f"{SEED} {number}")
        service = dice.choice(personal)
        consent(person, service, dice, by_calling=dice.random() < 0.2)
        while True:
            yield
            fate = dice.random()
            if fate < 0.05:
                authority.revoke(person.name)
                consent(person, service, dice, by_calling=True)
                continue
            if fate < 0.7:
                authority.expire(person.name)
            used = exchanged if dice.random() < 0.2 else service
            calls = [beside.submit(call, person, used, replica) for replica in replicas]
            assert [who(reply.result()) for reply in calls] == [person.name] * 2

    lives, order = [live(number) for number in range(PEOPLE)], random.Random(SEED)
    for lifetime in LIFETIMES:
        authority.lifetime = lifetime
        order.shuffle(lives)
        list(pool.map(next, lives))

    services = [*personal, exchanged]
    served = [(service.name, person, note) for service in services for person, note in service.calls]
    assert [call for call in served if call[1] != call[2]] == []
    assert Counter((name, person) for name, person, _ in served) == Counter(made)
    assert [service.name for service in services if service.lent] == []
    assert authority.reused == []
    assert len(authority.spent) > PEOPLE / 2
    sent = "".join(service.everything_sent() for service in services)
    assert not any(person.token in sent for person in people)
