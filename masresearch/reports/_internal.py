"""What other packages may use, beside the public names. Users are promised none of it."""

from ._gallery import GALLERY, write_gallery
from ._sentry import by_label, rates, sentry_page
