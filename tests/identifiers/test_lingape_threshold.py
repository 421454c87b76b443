import math

import numpy as np
import pytest

import linbandit_fast as lb


@pytest.mark.parametrize(("share", "done"), [(0.999, False), (1.001, True)])
@pytest.mark.parametrize(
    ("noise_sd", "prior_sd", "theta_bound", "delta", "epsilon"),
    [(1.0, 1.0, 1.0, 0.05, 0.0), (3.0, 0.5, 2.0, 0.001, 0.25)],
)
def test_it_stops_just_past_the_papers_threshold(
    noise_sd, prior_sd, theta_bound, delta, epsilon, share, done
):
    # On orthogonal arms V is diagonal. The radius is that of Abbasi-Yadkori, Pál and Szepesvári.
    ridge, pulls = (noise_sd / prior_sd) ** 2, [30, 10]
    first, second = ridge + pulls[0], ridge + pulls[1]
    radius = noise_sd * math.sqrt(2 * math.log(math.sqrt(first * second) / ridge / delta))
    radius += math.sqrt(ridge) * theta_bound
    lead = share * (radius * math.sqrt(1 / first + 1 / second) - epsilon)

    goal = {"delta": delta, "epsilon": epsilon, "theta_bound": theta_bound}
    search = lb.LinGapE(np.eye(2), noise_sd=noise_sd, prior_sd=prior_sd, **goal)
    search.update_many(np.repeat([0, 1], pulls), np.repeat([lead * first / pulls[0], 0], pulls))
    assert (search.done, search.recommend()) == (done, 0)
