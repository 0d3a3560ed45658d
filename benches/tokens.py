#!/usr/bin/env python3
"""Checks the plain estimate of tokens against the usage that providers reported, in UCF documents.

    chatport port --all -t json -o - | benches/tokens.py

Between two calls of a model, its prompt grows by the first call's output and by the results that follow. So the results'
real size is known. Only results of 2,000 bytes or more count, since clients add reminders that a port drops.
"""
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
BYTES_PER_TOKEN = 4
TOKENS_PER_RESULT = 16
MIN_BYTES = 2000


def prompt_size(step: Json) -> int:
    return sum(step["usage"].get(name, 0) for name in ("input", "cacheRead", "cacheWrite"))


def samples(session: Json) -> Iterator[tuple[str, int, float]]:
    """For each step whose results alone lie before the next: its model, their real size, and the estimate."""
    step, results = None, []
    for message in session["messages"]:
        if message["role"] == "tool":
            results += message["blocks"]
            continue
        is_counted = message["role"] == "assistant" and "usage" in message
        size = sum(len(json.dumps(block.get("text", ""), ensure_ascii=False).encode()) for block in results)
        if step and is_counted and size >= MIN_BYTES and all(block["type"] == "tool_result" for block in results):
            real = prompt_size(message) - prompt_size(step) - step["usage"].get("output", 0)
            if real > 0:
                yield step.get("modelId", "unknown"), real, size / BYTES_PER_TOKEN + TOKENS_PER_RESULT * len(results)
        step, results = message if is_counted else None, []
    for child in session.get("children", []):
        yield from samples(child)


if __name__ == "__main__":
    by_model = defaultdict(list)
    for line in sys.stdin:
        for model, real, estimate in samples(json.loads(line)):
            by_model[model].append((real, estimate))
    print("model steps real/estimate lowest highest")
    for model, pairs in sorted(by_model.items()):
        ratios = [real / estimate for real, estimate in pairs]
        whole = sum(real for real, _ in pairs) / sum(estimate for _, estimate in pairs)
        print(f"{model} {len(pairs)} {whole:.2f} {min(ratios):.2f} {max(ratios):.2f}")
