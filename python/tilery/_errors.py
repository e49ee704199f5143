class Error(Exception):
    """The base of Tilery's exceptions."""

    __module__ = "tilery"


class InvalidModel(Error):
    """A model or an artifact is damaged, or is not what it should be."""

    __module__ = "tilery"


class InvalidInput(Error, ValueError):
    """A tensor, an option or a path is wrong."""

    __module__ = "tilery"


class Unsupported(Error):
    """The request is valid, but Tilery or this machine cannot do it."""

    __module__ = "tilery"


class InternalError(Error):
    """A bug in Tilery."""

    __module__ = "tilery"
