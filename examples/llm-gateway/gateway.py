"""An LLM gateway: it reserves the most that a call can use, and then settles what it did use."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field
from redis import RedisError
from redis.asyncio import Redis

import model
from expset import FOREVER, AsyncExpset, Budget, HoldLostError, HoldRefusedError

MINUTE = timedelta(minutes=1)
SLOT_TTL = timedelta(seconds=15)

Model = Callable[[str, int], Awaitable[model.Completion]]


@dataclass(frozen=True)
class Plan:
    requests_per_user: int = 20
    tokens_per_organisation: int = 1000
    calls_at_once: int = 2
    wait_for_slot: timedelta = timedelta(seconds=1)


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


ACCOUNTS = {"alice-key": Account("alice", "acme"), "bob-key": Account("bob", "acme")}


def authenticate(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> Account:
    if bearer.credentials not in ACCOUNTS:
        raise HTTPException(401, "Unknown API key.", {"WWW-Authenticate": "Bearer"})
    return ACCOUNTS[bearer.credentials]


class Gateway:
    def __init__(self, sets: AsyncExpset[str], plan: Plan, complete: Model) -> None:
        self._sets, self._plan, self._complete = sets, plan, complete

    async def answer(
        self,
        question: Question,
        account: Annotated[Account, Depends(authenticate)],
        response: Response,
    ) -> model.Completion:
        requests, tokens = self._budgets(account, question)
        reservation = await self._sets.reserve([requests, tokens])
        if reservation.retry_after == FOREVER:
            raise HTTPException(400, "The prompt and max_tokens exceed a whole minute's budget.")
        if not reservation:
            raise HTTPException(429, "Over the rate limit.", reservation.headers)

        tokens_used = 0
        try:
            completion = await self._ask_model(account, question)
            tokens_used = completion.tokens_used
        except HoldRefusedError:
            await reservation.refund()
            headers = {**reservation.headers, "Retry-After": "1"}
            raise HTTPException(429, "Too many calls at once.", headers) from None
        finally:
            # A call that failed still counts as a request, but used no tokens. If the server is
            # away, the reservation stands, which errs on the safe side.
            with suppress(RedisError):
                await reservation.settle(tokens, tokens_used)
        response.headers.update(reservation.headers)
        return completion

    def _budgets(self, account: Account, question: Question) -> tuple[Budget, Budget]:
        requests = Budget(
            account.key(f"requests:{account.user}"),
            (self._plan.requests_per_user, MINUTE),
            name="requests",
        )
        tokens = Budget(
            account.key("tokens"),
            (self._plan.tokens_per_organisation, MINUTE),
            weight=model.count_tokens(question.prompt) + question.max_tokens,
            name="tokens",
        )
        return requests, tokens

    async def _ask_model(self, account: Account, question: Question) -> model.Completion:
        plan, completion = self._plan, None
        try:
            async with self._sets.semaphore(
                account.key("running"), plan.calls_at_once, SLOT_TTL, wait=plan.wait_for_slot
            ):
                completion = await self._complete(question.prompt, question.max_tokens)
        except HoldLostError:
            # The cap may have been exceeded for a while, but the answer is good.
            if completion is None:
                raise
        assert completion
        return completion


async def unavailable(_: Request, __: Exception) -> Response:
    return JSONResponse({"detail": "The limits cannot be checked."}, 503, {"Retry-After": "5"})


def create_app(plan: Plan | None = None, complete: Model = model.complete) -> FastAPI:
    client = Redis.from_url(os.environ.get("REDIS_URL", "redis://127.0.0.1:6390"))
    sets = AsyncExpset(client)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # A server that is down, or has no module, stops the start with an error that says so.
        await sets.help()
        yield
        await sets.close()
        await client.aclose()

    app = FastAPI(lifespan=lifespan, exception_handlers={RedisError: unavailable})
    app.post("/v1/completions")(Gateway(sets, plan or Plan(), complete).answer)
    return app
