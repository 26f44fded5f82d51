"""A stand-in for a language model. A token is a word, and the answer is the prompt backwards."""

import asyncio
from dataclasses import dataclass


@dataclass(frozen=True)
class Completion:
    text: str
    tokens_used: int
    """Those of the prompt and those of the answer."""


def count_tokens(text: str) -> int:
    return len(text.split())


async def complete(prompt: str, max_tokens: int) -> Completion:
    words = prompt.split()[::-1][:max_tokens]
    await asyncio.sleep(0.05 * len(words))
    return Completion(" ".join(words), count_tokens(prompt) + len(words))
