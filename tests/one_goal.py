"""`suggest` on bare arrays with one reward, which skips reading a table for each batch."""

from types import SimpleNamespace

from linbandit_fast._experiments import suggestion
from linbandit_fast._experiments.experiment import Experiment
from linbandit_fast._experiments.goals import Goal
from linbandit_fast._models.interactions.model import quiet


def suggest(factors, rewards, size, *, seed, progress=quiet, **rest):
    experiment = Experiment(dict(enumerate(factors)), [Goal("y", rewards)], **rest)
    batch = suggestion.suggest(experiment, size, seed=seed, progress=progress)
    [(predicted, uncertainty)] = batch.forecasts.values()
    return SimpleNamespace(**vars(batch), predicted=predicted, uncertainty=uncertainty)
