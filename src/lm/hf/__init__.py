"""Hugging Face models as scorers."""

from rescoring.errors import import_extra

import_extra("transformers")  # says how to install it, before a module here fails without it
