"""Makes a classifier of the first layers of a model, such as a chat model."""

from typing import Any

import transformers
from transformers.modeling_layers import GenericForSequenceClassification, GenericForTokenClassification

from .._util.errors import InputError


def cut(config: Any, name: str, layers: int) -> None:
    """Have the configuration describe the first layers alone."""
    if layers > config.num_hidden_layers:
        raise InputError(f"`layers` is {layers}, and {name} has only {config.num_hidden_layers}.")
    config.num_hidden_layers = layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]


def with_head(config: Any, tags: bool) -> Any:
    """The class that loads the model with a head. transformers has none ready for some chat models."""
    if tags:
        ready = transformers.MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING
        auto = transformers.AutoModelForTokenClassification
        generic = GenericForTokenClassification
    else:
        ready = transformers.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING
        auto = transformers.AutoModelForSequenceClassification
        generic = GenericForSequenceClassification
    if type(config) in ready or type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return auto
    family = transformers.MODEL_MAPPING[type(config)].__base__
    return type(generic.__name__, (generic, family), {})


def widen(network: Any) -> None:
    """Have it compute in float32. Its table of embeddings stays as it is, and only the rows that are read are widened.

    That table is nearly half of a small chat model's first layers.
    """
    embeddings = network.get_input_embeddings()
    table = embeddings.weight.data
    embeddings.weight.data = table[:0]
    network.float()
    embeddings.weight.data = table
    embeddings.register_forward_hook(lambda module, ids, rows: rows.float())
