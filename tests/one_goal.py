"""`suggest` on bare arrays with one reward, which skips reading a table for each batch."""

from types import SimpleNamespace

import numpy as np

from linbandit_fast._experiments import suggestion
from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.goals import Goal
from linbandit_fast._models.interactions.model import quiet


def experiment(factors, goal, **parts):
    unmarked = dict.fromkeys(["running", "set_aside"], np.zeros(len(goal.values), dtype=bool))
    return Experiment(factors, [goal], **unmarked | parts)


def suggest(factors, rewards, size, *, seed, progress=quiet, **rest):
    arrays = experiment(dict(enumerate(factors)), Goal("y", rewards), **rest)
    batch = suggestion.choose_batch(arrays, size, np.zeros(len(rewards), dtype=int), seed, progress)
    [(predicted, uncertainty)] = batch.forecasts.values()
    return SimpleNamespace(**vars(batch), predicted=predicted, uncertainty=uncertainty)
