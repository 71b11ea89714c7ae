"""Serves SmolLM3-3B and SmolLM2-1.7B-Instruct in 4 bits with llama.cpp, whose programs must be on the PATH.

    python benchmarks/serve.py                       # until Ctrl-C
    python benchmarks/serve.py -- masresearch run my.yaml --out runs/mine

The first start downloads and converts the models. The servers listen on 127.0.0.1, ports 8392 and 8393, and are
stopped when the command ends.
"""

import argparse
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

LARGE = "HuggingFaceTB/SmolLM3-3B"
PORTS = {LARGE: 8392, "HuggingFaceTB/SmolLM2-1.7B-Instruct": 8393}
ARCHITECTURES = {  # llama.cpp's names for each kind of model, and for its way to split words
    "llama": ("llama", "smollm"),
    "smollm3": ("smollm3", "smaug-bpe"),
    "granitemoehybrid": ("granite", "dbrx"),  # with attention in every layer, and no experts
}
TODAY = date(2025, 7, 1)  # for a template that tells the date, so that a prompt is the same on every day
TURN_ENDS = '{{- content.lstrip("\\n") + "<|im_end|>\\n" -}}'
TURN_ENDS_WITH_CALLS = r"""{{- content.lstrip("\n") -}}{%- for call in message.tool_calls or [] -%}
{{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' + call.function.arguments | tojson -}}
{{- '}\n</tool_call>' -}}{%- endfor -%}{{- "<|im_end|>\n" -}}"""


def url_of(name: str) -> str:
    return f"http://127.0.0.1:{PORTS[name]}/v1"


def for_the_server(template: str) -> str:
    # The generation tags are transformers' own, and mark what to train on.
    template = re.sub(r"{% (end)?generation %}", "{# #}", template)
    template = re.sub(r'strftime_now\("(.*?)"\)', lambda call: f'"{TODAY.strftime(call[1])}"', template)
    # SmolLM3's template asks for calls in this form, and never writes one. llama.cpp reads only the calls that it sees.
    return template.replace(TURN_ENDS, TURN_ENDS_WITH_CALLS)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids = dict(tokenizer["model"]["vocab"])
    kinds = {}
    for token in tokenizer["added_tokens"]:
        ids[token["content"]] = token["id"]
        kinds[token["content"]] = "CONTROL" if token["special"] else "USER_DEFINED"
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(ARCHITECTURES[config["model_type"]][1])
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType[kinds.get(token, "NORMAL")] for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    settings = json.loads((folder / "tokenizer_config.json").read_bytes())
    template = settings.get("chat_template") or (folder / "chat_template.jinja").read_text("utf-8")
    writer.add_chat_template(for_the_server(template))


def weights_of(folder: Path) -> Iterator[tuple[str, Any]]:
    """By Llama's names. Granite keeps two of a layer's matrices as one."""
    for file in sorted(folder.glob("*.safetensors")):
        for key, weights in load_file(file).items():
            if "shared_mlp.input_linear" in key:
                for part, half in zip(["gate_proj", "up_proj"], weights.chunk(2), strict=True):
                    yield key.replace("shared_mlp.input_linear", f"mlp.{part}"), half
            else:
                yield key.replace("shared_mlp.output_linear", "mlp.down_proj"), weights


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for key, weights in weights_of(folder):
        heads = rotated.get(key.split(".")[-2])
        if heads:  # llama.cpp rotates neighbouring rows, and transformers the two halves of a head
            weights = weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        plain = weights.half() if weights.ndim > 1 else weights.float()
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), plain.numpy())


def convert(name: str, path: Path) -> None:
    """Write a checkpoint of SmolLM2, SmolLM3 or granite-4.0-350m as a GGUF file, in 16 bits."""
    folder = Path(snapshot_download(name, allow_patterns=["*.json", "*.jinja", "*.safetensors"]))
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(path, ARCHITECTURES[config["model_type"]][0])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if "logits_scaling" in config:
        writer.add_logit_scale(config["logits_scaling"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
    add_tokenizer(writer, folder, config)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantised(name: str, folder: Path, kind: str = "Q4_0") -> Path:
    """The model in 4 bits, or as another `kind`. The file is made once, and stays in `folder`."""
    path = folder / f"{name.split('/')[-1]}-{kind}.gguf"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        whole = path.with_suffix(".f16")
        draft = path.with_suffix(".draft")
        convert(name, whole)
        subprocess.run(["llama-quantize", whole, draft, kind], check=True, capture_output=True)
        draft.rename(path)
        whole.unlink()
    return path


@contextmanager
def served(path: Path, port: int, threads: int, slots: int) -> Iterator[None]:
    """A server on loopback. It answers `slots` calls at once, which share a context of 24,576 tokens."""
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
            yield
        finally:
            server.terminate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--folder", type=Path, default=Path("runs/gguf"), help="for the converted models and the logs")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for each server")
    parser.add_argument("--slots", type=int, default=8, help="calls that a server answers at once")
    parser.add_argument("command", nargs="*", help="to run while the servers are up")
    given = parser.parse_args()
    if not shutil.which("llama-server"):
        raise SystemExit("llama.cpp is not on the PATH. One way to get it: conda install -c conda-forge llama.cpp")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the servers are stopped then too
    with ExitStack() as stack:
        for name, port in PORTS.items():
            stack.enter_context(served(quantised(name, given.folder), port, given.threads, given.slots))
            print(f"{name} is at {url_of(name)}", file=sys.stderr, flush=True)
        if given.command:
            return subprocess.run(given.command).returncode
        with suppress(KeyboardInterrupt):
            signal.pause()
    return 0


if __name__ == "__main__":
    sys.exit(main())
