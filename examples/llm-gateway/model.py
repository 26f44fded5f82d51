"""A stand-in for a language model. A token is a word, and the answer is the prompt backwards."""

import asyncio
from collections.abc import AsyncIterator


def count_tokens(text: str) -> int:
    return len(text.split())


async def complete(prompt: str, max_tokens: int) -> AsyncIterator[str]:
    for word in prompt.split()[::-1][:max_tokens]:
        await asyncio.sleep(0.05)
        yield word
