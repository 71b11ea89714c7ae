"""Serves a SmolLM2 checkpoint through llama.cpp, whose programs must be on the PATH.

Build them for your processor: a build for any processor, such as conda-forge's, can be ten times as slow.
"""

import json
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file


def convert(name: str, path: Path) -> None:
    folder = Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"]))
    config, words, chat = (
        json.loads((folder / f"{file}.json").read_bytes()) for file in ("config", "tokenizer", "tokenizer_config")
    )
    heads, writer = config["num_attention_heads"], gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    tokens, special = sorted(words["model"]["vocab"], key=words["model"]["vocab"].get), words["added_tokens"]
    control = {token["content"] for token in special}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in words["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, weights in load_file(folder / "model.safetensors").items():
        if rotated := {"q_proj": heads, "k_proj": config["num_key_value_heads"]}.get(key.split(".")[-2]):
            # llama.cpp rotates neighbouring rows, and transformers the two halves of a head.
            weights = weights.reshape(rotated, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        plain = weights.half() if weights.ndim > 1 else weights.float()
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), plain.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def served(name: str, kind: str, folder: Path, port: int, threads: int) -> Iterator[None]:
    """`kind` is a quantisation, such as Q4_0. The converted file stays in `folder`."""
    path = folder / f"{name.split('/')[-1]}-{kind}.gguf"
    if not path.exists():
        whole, draft = path.with_suffix(".f16"), path.with_suffix(".draft")
        convert(name, whole)
        subprocess.run(["llama-quantize", whole, draft, kind], check=True, capture_output=True)
        draft.rename(path)
        whole.unlink()
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "-t",
        threads,
        "-np",
        16,
        "-c",
        24576,
        "--no-jinja",
        "--cache-ram",
        0,
    ]
    command = ["llama-server", "-m", path, *map(str, options)]
    with (folder / "llama.log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(1)
            else:
                raise RuntimeError(f"llama-server did not start. See {log.name}.")
            yield
        finally:
            server.terminate()
