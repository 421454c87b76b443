"""The result of `simulate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from linbandit_fast._checks import Floats, Ints
from linbandit_fast._simulation.intervals import margin
from linbandit_fast._simulation.result import Result
from linbandit_fast._simulation.text import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from linbandit_fast._simulation.study import Outcome, Study


class RegretResult(Result):
    """`regret[label]` is cumulative, with a row for each run and a column for each of `steps`."""

    def __init__(self, study: Study, outcomes: dict[str, list[Outcome]], steps: Ints) -> None:
        super().__init__(study, outcomes, horizon=int(steps[-1]))
        self.steps = steps
        self.regret: dict[str, Floats] = {
            label: np.array([outcome.measured for outcome in runs])
            for label, runs in outcomes.items()
        }

    def _heading(self) -> str:
        return f"{super()._heading()} of {counted(int(self.steps[-1]), 'round')}"

    def _cells(self, label: str) -> dict[str, str]:
        return self._mean_cells("regret", self.regret[label][:, -1])

    def _shared(self) -> dict[str, Any]:
        return {"steps": self.steps}

    def _entry(self, label: str) -> dict[str, Any]:
        regret = self.regret[label]
        return {
            "mean_regret": regret.mean(axis=0),
            "margin": margin(regret),
            "final_regret": regret[:, -1],
        }

    def _draw(self, ax: Axes) -> None:
        lines = []
        for label, regret in self.regret.items():
            mean, half = regret.mean(axis=0), margin(regret)
            (line,) = ax.plot(self.steps, mean, label=label, marker="o" if len(mean) == 1 else "")
            lines.append(line)
            if half is not None:
                ax.fill_between(
                    self.steps, mean - half, mean + half, color=line.get_color(), alpha=0.2, lw=0
                )
        band = "" if self._runs == 1 else " (mean, 95% interval)"
        ax.set(xlabel="round", ylabel=f"cumulative regret{band}")
        ax.set_xlim(left=0)
        ax.set_ylim(bottom=0)
        # Set afterwards, since matplotlib hides a label that starts with _ and typesets $...$.
        legend = ax.legend(lines, [""] * len(lines), frameon=False, loc="upper left")
        for text, label in zip(legend.get_texts(), self.regret, strict=True):
            text.set(text=label, parse_math=False)
