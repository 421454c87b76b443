"""Learn the quickest route across a grid of streets, from nothing but the time of each trip.

    python examples/shortest_path.py

A route is a vector with a 1 for each street on it. A grid of 8 × 8 blocks has 12,870 routes, and
one of 20 × 20 has 10¹¹, but `LinTS` never lists them: it only asks for the quickest route under
street times that it has drawn.
"""

import argparse

import numpy as np

import linbandit_fast as lb


def routes(size):
    """The space of routes that go south and east across `size` × `size` blocks."""
    corners = [(row, column) for row in range(size + 1) for column in range(size + 1)]
    streets = [
        ((r, c), end) for r, c in corners for end in [(r + 1, c), (r, c + 1)] if max(end) <= size
    ]

    def best_route(gains):
        # A drawn time can be negative, which Dijkstra's method cannot take. With no loops in the
        # streets, one pass in order is exact for any signs.
        total, arrival = {corners[0]: 0.0}, {}
        for street, ((start, end), gain) in enumerate(zip(streets, gains.tolist(), strict=True)):
            if end not in total or total[start] + gain > total[end]:
                total[end], arrival[end] = total[start] + gain, street
        route, corner = np.zeros(len(streets)), corners[-1]
        while corner in arrival:
            route[arrival[corner]] = 1
            corner = streets[arrival[corner]][0]
        return route

    return lb.spaces.Oracle(best_route, dim=len(streets))


def commute(size=8, trips=3000, seed=0):
    """The mean minutes of each trip's route, and of the quickest route."""
    rng, space = np.random.default_rng(seed), routes(size)
    minutes = rng.uniform(1, 5, space.dim)
    policy, taken = lb.LinTS(space, seed=seed), []
    for _ in range(trips):
        route = policy.select()
        taken.append(route @ minutes)
        policy.update(route, reward=-rng.normal(taken[-1], 2))  # larger rewards are better
    return np.array(taken), space.argmax(-minutes) @ minutes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=8, help="blocks along each side")
    parser.add_argument("--trips", type=int, default=3000)
    taken, quickest = commute(**vars(parser.parse_args()))
    for trips in np.array_split(np.arange(len(taken)), min(10, len(taken))):
        print(f"trips {trips[0] + 1:5} to {trips[-1] + 1:5}: {taken[trips].mean():.1f} minutes")
    print(f"the quickest route: {quickest:.1f} minutes")
