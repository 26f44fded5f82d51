"""An LLM gateway: it reserves the most that a call can use, and then settles what it did use."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field
from redis.asyncio import Redis

import model
from expset import FOREVER, AsyncExpset, Budget, HoldLostError, HoldRefusedError, UnavailableError

MINUTE = timedelta(minutes=1)
SLOT_TTL = timedelta(seconds=15)

Model = Callable[[str, int], AsyncIterator[str]]


@dataclass(frozen=True)
class Plan:
    requests_per_user: int = 20
    tokens_per_user: int = 600
    tokens_per_organisation: int = 1000
    calls_at_once: int = 2
    wait_for_slot: timedelta = timedelta(seconds=1)
    timeout: timedelta = timedelta(seconds=1)
    when_down: Literal["allow", "refuse"] = "refuse"


@dataclass(frozen=True)
class Account:
    user: str
    organisation: str

    def key(self, purpose: str) -> str:
        """The hash tag keeps an organisation's keys in one slot of a cluster."""
        return f"llm:{{{self.organisation}}}:{purpose}"


class Question(BaseModel):
    prompt: str = Field(max_length=100_000)
    max_tokens: int = Field(default=100, ge=1, le=100_000)


@dataclass
class Call:
    question: Question
    headers: dict[str, str]
    tokens_used: int = 0


ACCOUNTS = {"alice-key": Account("alice", "acme"), "bob-key": Account("bob", "acme")}


def authenticate(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> Account:
    if bearer.credentials not in ACCOUNTS:
        raise HTTPException(401, "Unknown API key.", {"WWW-Authenticate": "Bearer"})
    return ACCOUNTS[bearer.credentials]


def budgets_for(plan: Plan, account: Account, question: Question) -> list[Budget]:
    most, user = model.count_tokens(question.prompt) + question.max_tokens, account.user
    return [
        Budget(account.key(f"requests:{user}"), (plan.requests_per_user, MINUTE), name="requests"),
        Budget(
            account.key(f"tokens:{user}"), (plan.tokens_per_user, MINUTE), weight=most, name="user"
        ),
        Budget(
            account.key("tokens"), (plan.tokens_per_organisation, MINUTE), weight=most, name="org"
        ),
    ]


def unavailable() -> HTTPException:
    return HTTPException(503, "The limits cannot be checked.", {"Retry-After": "1"})


@asynccontextmanager
async def slot(sets: AsyncExpset[str], plan: Plan, account: Account) -> AsyncIterator[None]:
    lease = sets.semaphore(
        account.key("running"), plan.calls_at_once, SLOT_TTL, wait=plan.wait_for_slot
    )
    # After a loss the cap may have been exceeded for a while, but the answer is good.
    with suppress(HoldLostError):
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(lease)
            except UnavailableError:
                if plan.when_down == "refuse":
                    raise
            yield


async def admit(
    request: Request, question: Question, account: Annotated[Account, Depends(authenticate)]
) -> AsyncIterator[Call]:
    """A dependency, because FastAPI ends that however the reply ends, even if it never began."""
    sets: AsyncExpset[str] = request.app.state.sets
    plan: Plan = request.app.state.plan
    budgets = budgets_for(plan, account, question)
    reservation = await sets.reserve(budgets, when_down=plan.when_down)
    if reservation.retry_after == FOREVER:
        raise HTTPException(400, "The prompt and max_tokens exceed a whole minute's budget.")
    if not reservation and not reservation.checked:
        raise unavailable()
    if not reservation:
        raise HTTPException(429, "Over the rate limit.", reservation.headers)

    call, requests = Call(question, reservation.headers), 0
    try:
        async with slot(sets, plan, account) if reservation.checked else AsyncExitStack():
            requests = 1
            yield call
    except HoldRefusedError:
        headers = {**reservation.headers, "Retry-After": "1"}
        raise HTTPException(429, "Too many calls at once.", headers) from None
    except UnavailableError:
        raise unavailable() from None
    finally:
        # One step, so that a cancellation cannot leave a budget at its estimate.
        amounts = requests, call.tokens_used, call.tokens_used
        await reservation.settle(dict(zip(budgets, amounts, strict=True)))


def create_app(plan: Plan | None = None, complete: Model = model.complete) -> FastAPI:
    plan = plan or Plan(when_down="allow" if os.environ.get("WHEN_DOWN") == "allow" else "refuse")
    client = Redis.from_url(os.environ.get("REDIS_URL", "redis://127.0.0.1:6390"))
    sets = AsyncExpset(client, timeout=plan.timeout)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await sets.close()
        await client.aclose()

    app = FastAPI(lifespan=lifespan)
    app.state.sets, app.state.plan = sets, plan

    @app.post("/v1/completions")
    async def answer(call: Annotated[Call, Depends(admit)]) -> StreamingResponse:
        async def lines() -> AsyncIterator[str]:
            call.tokens_used = model.count_tokens(call.question.prompt)
            async for token in complete(call.question.prompt, call.question.max_tokens):
                call.tokens_used += 1
                yield f"{token}\n"

        return StreamingResponse(lines(), headers=call.headers, media_type="text/plain")

    return app
