"""Streams text from a language model, with FastAPI. The header X-Tenant says whom a request is for."""

import asyncio
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import uvicorn
from fastapi import FastAPI, Query
from fastapi.responses import StreamingResponse
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

import ringtap

tokenizer: Any = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
model: Any = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
engine = ThreadPoolExecutor(1)  # requests take turns on it, a token at a time

app = FastAPI()
app.add_middleware(ringtap.asgi.Middleware, model="distilgpt2", header_tags={"tenant": "X-Tenant"})


@ringtap.scope("forward")
@torch.inference_mode()
def next_token(new_tokens: list[int], cache: DynamicCache) -> int:
    logits = model(torch.tensor([new_tokens]), cache, logits_to_keep=1).logits
    return int(torch.multinomial(logits[0, -1].softmax(0), 1))


async def stream(tokens: list[int], count: int) -> AsyncIterator[str]:
    cache = DynamicCache()
    for _ in range(count):
        tokens = [await asyncio.get_running_loop().run_in_executor(engine, next_token, tokens, cache)]
        ringtap.asgi.current_span().add_tokens(1)
        yield tokenizer.decode(tokens)


@app.get("/generate")
async def generate(prompt: str = Query(min_length=1), tokens: int = Query(20, le=512)) -> StreamingResponse:
    given = tokenizer.encode(prompt)[-512:]
    ringtap.asgi.current_span().input_tokens = len(given)
    return StreamingResponse(stream(given, tokens), media_type="text/plain")


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), access_log=False)
