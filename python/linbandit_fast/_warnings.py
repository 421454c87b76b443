"""The warnings that users can filter by class."""


class MisfitWarning(UserWarning):
    """The data contradict the model, or the noise scale, that was assumed."""
