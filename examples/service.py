"""A web service that picks a headline for each reader: python examples/service.py agent.db

It needs `pip install fastapi uvicorn`, and has two workers, which listen on loopback. The store may
also be a postgresql:// URL. `readers.py` sends it traffic, and judges a new policy from its log.
"""

import argparse
import os
from contextlib import asynccontextmanager
from typing import Annotated, Any

import uvicorn
from fastapi import Body, FastAPI, HTTPException
from fastapi.responses import JSONResponse

import linbandit_fast as lb

HEADLINES = {
    "cup-final": {"section": "sport"},
    "rate-cut": {"section": "money"},
    "new-album": {"section": "music"},
}


@asynccontextmanager
async def lifespan(app):
    """Each worker opens the store. No click within `wait` seconds is a reward of 0."""
    store, wait = os.environ["SERVICE_STORE"], float(os.environ["SERVICE_WAIT"])
    with lb.Agent(store, HEADLINES, default_reward=0, wait=wait, floor=0.2) as app.state.agent:
        yield


app = FastAPI(lifespan=lifespan)


# These are not `async`: a call waits for the disk, so FastAPI must run it on a thread.
@app.post("/decisions")
def decide(reader: Annotated[dict[str, Any], Body()], id: str | None = None):
    """A client that gives its own `id` can retry, and gets the same headline."""
    try:
        decision = app.state.agent.decide(reader, id=id)
    except (TypeError, ValueError) as error:
        raise HTTPException(422, str(error)) from None
    return {"id": decision.id, "headline": decision.arm}


@app.post("/decisions/{id}/click")
def click(id: str):
    """It may reach either worker, and may come twice."""
    try:
        return {"counted": app.state.agent.reward(id, 1)}
    except KeyError:
        raise HTTPException(404, "no such decision") from None


@app.exception_handler(OSError)
def store_is_unavailable(request, error):
    return JSONResponse({"detail": "try again"}, 503)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("store")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--wait", type=float, default=1, help="seconds to wait for a click")
    args = parser.parse_args()
    os.environ.update(SERVICE_STORE=args.store, SERVICE_WAIT=str(args.wait))
    uvicorn.run("service:app", host="127.0.0.1", port=args.port, workers=2, access_log=False)


if __name__ == "__main__":
    main()
