"""Needs a server with the module in REDIS_URL. It deletes the gateway's keys there."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from redis import Redis

import model
from expset import Expset
from gateway import Plan, create_app

TOKENS, RUNNING = "llm:{acme}:tokens", "llm:{acme}:running"
ALICE, BOB = "llm:{acme}:requests:alice", "llm:{acme}:requests:bob"


@pytest.fixture
def sets():
    with Redis.from_url(os.environ["REDIS_URL"]) as client:
        client.delete(TOKENS, RUNNING, ALICE, BOB)
        yield Expset(client)


def ask(http, user="alice", max_tokens=100):
    return http.post(
        "/v1/completions",
        json={"prompt": "one two three", "max_tokens": max_tokens},
        headers={"Authorization": f"Bearer {user}-key"},
    )


def test_the_most_is_reserved_and_what_was_used_is_settled(sets):
    with TestClient(create_app()) as http:
        reply = ask(http)
    assert reply.json() == {"text": "three two one", "tokens_used": 6}
    assert reply.headers["RateLimit"] == '"requests";r=19;t=60, "tokens";r=897;t=60'
    assert reply.headers["RateLimit-Policy"] == '"requests";q=20;w=60, "tokens";q=1000;w=60'
    assert (sets.sum(TOKENS), sets.card(RUNNING)) == (6, 0)


def test_a_user_over_the_limit_gets_429_and_costs_the_organisation_nothing(sets):
    with TestClient(create_app(Plan(requests_per_user=1))) as http:
        replies = [ask(http), ask(http), ask(http, "bob")]
    assert [reply.status_code for reply in replies] == [200, 429, 200]
    assert 0 < int(replies[1].headers["Retry-After"]) <= 60
    assert replies[1].headers["RateLimit"].startswith('"requests";r=0;')
    assert sets.sum(TOKENS) == 12


def test_what_can_never_pass_is_not_told_to_retry(sets):
    with TestClient(create_app()) as http:
        assert ask(http, max_tokens=1000).status_code == 400
        assert ask(http, max_tokens=-1).status_code == 422
        assert ask(http, "nobody").status_code == 401
    assert sets.sum(ALICE) == 0


def test_a_call_beyond_the_cap_gets_429_and_a_refund(sets):
    started, may_end = threading.Event(), threading.Event()

    async def slow(prompt, max_tokens):
        started.set()
        await asyncio.to_thread(may_end.wait, 30)
        return await model.complete(prompt, max_tokens)

    plan = Plan(calls_at_once=1, wait_for_slot=timedelta(milliseconds=50))
    with TestClient(create_app(plan, slow)) as http, ThreadPoolExecutor() as threads:
        first = threads.submit(ask, http)
        assert started.wait(30)
        second = ask(http, "bob")
        charged = sets.sum(TOKENS), sets.sum(BOB)
        may_end.set()
        assert first.result().status_code == 200
    assert (second.status_code, second.headers["Retry-After"]) == (429, "1")
    assert charged == (103, 0)


def test_a_model_that_fails_uses_no_tokens_and_frees_its_slot(sets):
    async def broken(prompt, max_tokens):
        raise OSError

    with TestClient(create_app(complete=broken), raise_server_exceptions=False) as http:
        assert ask(http).status_code == 500
    assert (sets.sum(ALICE), sets.sum(TOKENS), sets.card(RUNNING)) == (1, 0, 0)
