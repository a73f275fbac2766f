"""Refusals. Each message is a sentence for the person who caused it: the cause and, where there is one, the fix."""


class Refusal(Exception):
    """Shown without a traceback by the command line, and as a 4xx answer by the web process."""


class InvalidInput(Refusal):
    pass


class TooLarge(Refusal):
    pass


class NotFound(Refusal):
    pass


class Conflict(Refusal):
    """The caller acted on a state that has since changed."""


class NotAuthenticated(Refusal):
    pass


class NotAllowed(Refusal):
    pass


class TooManyAttempts(Refusal):
    pass
