import pytest
import stores

import linbandit_fast as lb


@pytest.fixture(scope="session")
def server():
    with stores.postgres() as server:
        yield server


@pytest.fixture
def file():
    with stores.quick_folder() as folder:
        yield folder / "agent.db"


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    if request.param == "sqlite":
        return str(request.getfixturevalue("file"))
    return request.getfixturevalue("server").new_store()


@pytest.fixture
def worker(store):
    """worker(...) opens an agent on the test's store."""
    opened = []

    def open_agent(arms=("a", "b", "c"), **settings):
        opened.append(lb.Agent(store, arms, **{"default_reward": 0} | settings))
        return opened[-1]

    yield open_agent
    for agent in opened:
        agent.close()


@pytest.fixture
def expire():
    """expire(agent) makes the waits of all decisions so far end, without waiting."""
    return lambda agent: agent._store.database.run("UPDATE linbandit_decisions SET wait = -1")
