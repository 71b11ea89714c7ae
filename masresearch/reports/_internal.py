"""What other packages may use, beside the public names. Users are promised none of it."""

from ._sentry import rates, sentry_page
