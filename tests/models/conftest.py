"""Tiny causal models, built here, so that they need no download."""

import math

import pytest

from masresearch.models import Model

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant>{% endif %}"
)
WORDS = ["yes", "Yes", "YES", "no", "No", "The", "Nile", "Congo", "answer", "is", "Hm", "Well", "**", "hello"]
SIZES = {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2, "intermediate_size": 16}


def tokenizer(template, thinks):
    """Each of WORDS is one token, also after a space. Other text is spelled in bytes."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.BPE())
    words.pre_tokenizer, words.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    words.train_from_iterator([f"{word} {word}" for word in WORDS], trainer)
    words.add_tokens(["<think>", "</think>"] if thinks else [])
    made = PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<|endoftext|>", pad_token="<|endoftext|>")
    made.chat_template = template
    return made


@pytest.fixture
def tiny(tmp_path_factory):
    """Makes a model with random weights, or one that follows a `script`: after each token, the chances of the next.

    Under CHATML a reply starts after ">". A token that the script lacks is followed by "Well".
    """
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    def make(script=None, template=CHATML, thinks=False, kind="llama", config=None, **options):
        words, folder = tokenizer(template, thinks), tmp_path_factory.mktemp("tiny")
        width = len(words) + -len(words) % 4 if script else 16
        settings = SIZES | {"hidden_size": width, "head_dim": width // 2, "vocab_size": len(words)}
        settings |= {"eos_token_id": [0, 2], "bos_token_id": 1, "pad_token_id": None, "initializer_range": 0.3}
        torch.manual_seed(0)
        network = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **settings | (config or {})))
        if script:
            table = torch.full((len(words), width), -30.0)
            table[words.encode("Well")[0]] = 0
            for before, chances in script.items():
                (column,) = words.encode(before)
                table[:, column] = -30
                for after, chance in chances.items():
                    (row,) = words.encode(after)
                    table[row, column] = math.log(chance)
            for name, weights in network.model.layers.named_parameters():
                if "o_proj" in name or "down_proj" in name:
                    weights.data.zero_()
            network.model.embed_tokens.weight.data = torch.eye(len(words), width) * 100
            network.lm_head.weight.data = table / width**0.5
        network.save_pretrained(folder)
        words.save_pretrained(folder)
        return Model(folder, **options)

    make.chatml, make.tokenizer = CHATML, tokenizer
    return make
