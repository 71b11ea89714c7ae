"""Serves a SmolLM2 or SmolLM3 checkpoint through llama.cpp, whose programs must be on the PATH."""

import json
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from masresearch.models._chat import with_fixed_date

_TURN_ENDS = '{{- content.lstrip("\\n") + "<|im_end|>\\n" -}}'
_WITH_CALLS = r"""{{- content.lstrip("\n") -}}{%- for call in message.tool_calls or [] -%}
{{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' + call.function.arguments | tojson -}}
{{- '}\n</tool_call>' -}}{%- endfor -%}{{- "<|im_end|>\n" -}}"""


def for_the_server(template: str) -> str:
    # The generation tags are transformers' own, and mark what to train on.
    template = with_fixed_date(re.sub(r"{% (end)?generation %}", "{# #}", template))
    # SmolLM3's template asks for calls in this form, and never writes one. llama.cpp reads only the calls that it sees.
    return template.replace(_TURN_ENDS, _WITH_CALLS)


def convert(name: str, path: Path) -> None:
    folder = Path(snapshot_download(name, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
    config, words, chat = (
        json.loads((folder / f"{file}.json").read_bytes()) for file in ("config", "tokenizer", "tokenizer_config")
    )
    heads, writer = config["num_attention_heads"], gguf.GGUFWriter(path, config["model_type"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    added = {token["content"]: token for token in words["added_tokens"]}
    places = words["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    tokens = sorted(places, key=places.get)
    kinds = {text: "CONTROL" if token["special"] else "USER_DEFINED" for text, token in added.items()}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre({"llama": "smollm", "smollm3": "smaug-bpe"}[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType[kinds.get(token, "NORMAL")] for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in words["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    template = chat.get("chat_template") or (folder / "chat_template.jinja").read_text("utf-8")
    writer.add_chat_template(for_the_server(template))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for key, weights in (item for file in sorted(folder.glob("*.safetensors")) for item in load_file(file).items()):
        if rotated := {"q_proj": heads, "k_proj": config["num_key_value_heads"]}.get(key.split(".")[-2]):
            # llama.cpp rotates neighbouring rows, and transformers the two halves of a head.
            weights = weights.reshape(rotated, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        plain = weights.half() if weights.ndim > 1 else weights.float()
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), plain.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def converted(name: str, kind: str, folder: Path) -> Path:
    """`kind` is a quantisation, such as Q4_0. The file is made once, and stays in `folder`."""
    if not shutil.which("llama-server"):
        raise SystemExit("llama.cpp is not on the PATH. One way to get it: conda install -c conda-forge llama.cpp")
    path = folder / f"{name.split('/')[-1]}-{kind}.gguf"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        whole, draft = path.with_suffix(".f16"), path.with_suffix(".draft")
        convert(name, whole)
        subprocess.run(["llama-quantize", whole, draft, kind], check=True, capture_output=True)
        draft.rename(path)
        whole.unlink()
    return path


@contextmanager
def served(name: str, kind: str, folder: Path, port: int, threads: int, slots: int = 16) -> Iterator[str]:
    """The url of a server on loopback. It answers `slots` calls at once, which share a context of 24,576 tokens."""
    path = converted(name, kind, folder)
    socket.create_server(("127.0.0.1", port)).close()  # or another server's answer would pass for this one's
    options = {"--host": "127.0.0.1", "--port": port, "-t": threads, "-np": slots, "-c": 24576}
    options["--cache-ram"] = 4096  # MB of earlier prompts, so that a long list of tools is read once
    command = ["llama-server", "-m", path, "--kv-unified", *(str(part) for pair in options.items() for part in pair)]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with path.with_suffix(".log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), direct.open(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(1)
            else:
                raise RuntimeError(f"llama-server did not start. See {log.name}.")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()
