"""What every command puts out besides its result: remarks, files and plots."""

import argparse
import io
import os
import sys
from typing import TYPE_CHECKING

from linbandit_fast._support.extras import needs
from linbandit_fast._support.files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def say(*lines: object) -> None:
    """Tell the user something, a line at a time, without mixing it into the output."""
    for line in lines:
        print(" ".join(str(line).splitlines()), file=sys.stderr)


def check_destination(flag: str, path: str, *others: str | None) -> None:
    """Refuse a file that could not be written, or is one of the command's other files."""
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise ValueError(f"{flag} {path}: there is no folder {folder}; create it first")
    if os.path.isdir(path):
        raise ValueError(f"{flag} {path}: this is a folder; name a file")
    for other in filter(None, others):
        exist = os.path.exists(path) and os.path.exists(other)
        if os.path.samefile(path, other) if exist else path == other:
            raise ValueError(f"{flag} would overwrite {other}; choose another file")


def add_plot_option(parser: argparse.ArgumentParser, what: str) -> None:
    """Add --plot. Call `check_plot` before the work, and `save_plot` after it."""
    parser.add_argument("--plot", metavar="FILE", help=f"also draw {what}, as .png, .svg or .pdf")


def check_plot(path: str | None, *others: str | None) -> None:
    """Refuse a plot that could not be made, by making a small one. `others` must survive it."""
    if path is None:
        return
    with needs("plot"):
        import matplotlib
        from matplotlib.backend_bases import FigureCanvasBase
        from matplotlib.figure import Figure

    if _format(path) not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--plot {path}: end the name with an image type: .png, .svg or .pdf")
    check_destination("--plot", path, *others)
    matplotlib.use("agg")  # the user's own backend may need a display
    trial = Figure(figsize=(1, 1))
    trial.text(0, 0, "0")
    _image(trial, path)


def save_plot(figure: "Figure", path: str) -> None:
    """Write `figure` in the format that `path` names."""
    image = _image(figure, path)
    with replacing(path) as file:
        file.write(image)


def _format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def _image(figure: "Figure", path: str) -> bytes:
    try:
        figure.savefig(image := io.BytesIO(), format=_format(path), dpi=120)
    except Exception as error:  # some formats run other programs, such as LaTeX
        reason = str(error).partition("\n")[0].rstrip(".")
        raise ValueError(f"--plot {path}: cannot draw it ({reason}); try .png") from None
    return image.getvalue()
