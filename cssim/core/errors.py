"""The errors and the warnings that cssim raises on purpose."""


class InputError(ValueError):
    """Bad input. The message names the cause and the place; the command line exits with 2."""


class InputTypeError(InputError, TypeError):
    """Bad input that is not numbers at all, for which scikit-learn expects a TypeError."""


class DesignWarning(UserWarning):
    """A design is usable but is not all that was asked for; the message says why."""


class ParameterWarning(DesignWarning):
    """A designer's parameter has no effect, or a value had to be assumed for it."""
