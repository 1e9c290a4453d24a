"""Converts SmolLM2 from safetensors to a Q8_0 GGUF, without PyTorch."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
import safetensors
from numpy.typing import NDArray

FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")

_ARCHITECTURE = gguf.MODEL_ARCH.LLAMA
_QUANTISATION = gguf.GGMLQuantizationType.Q8_0


def convert(folder: Path, name: str, target: Path) -> None:
    """Writes `target` from the `FILES` in `folder`."""
    config, chat, tokeniser = (json.loads((folder / file).read_bytes()) for file in FILES[:3])
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[_ARCHITECTURE])
    try:
        writer.add_name(name)
        _add_shape(writer, config)
        _add_vocabulary(writer, config, tokeniser)
        writer.add_chat_template(chat["chat_template"])
        _add_tensors(writer, config, folder / FILES[3])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_vocabulary(writer: gguf.GGUFWriter, config: dict[str, Any], tokeniser: dict[str, Any]) -> None:
    ids = tokeniser["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    control = {token["content"] for token in tokeniser["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokeniser["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_tensors(writer: gguf.GGUFWriter, config: dict[str, Any], weights: Path) -> None:
    names = gguf.get_tensor_name_map(_ARCHITECTURE, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    tensors = safetensors.deserialize(weights.read_bytes())  # type: ignore[no-untyped-call]
    for key, stored in sorted(tensors):
        name = names.get_name(key, try_suffixes=(".weight",))
        if name is None or stored["dtype"] != "BF16":
            raise ValueError(f"unexpected tensor {key} of type {stored['dtype']}")
        tensor = np.frombuffer(stored["data"], ml_dtypes.bfloat16).astype(np.float32).reshape(stored["shape"])
        if heads := rotated.get(key.split(".")[-2]):
            tensor = _interleaved(tensor, heads)
        if tensor.ndim == 1:
            writer.add_tensor(name, tensor)
        else:
            writer.add_tensor(name, gguf.quantize(tensor, _QUANTISATION), raw_dtype=_QUANTISATION)


def _interleaved(projection: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """The published weights rotate the two halves of each head together; llama.cpp rotates adjacent rows."""
    halves = projection.reshape(heads, 2, -1, projection.shape[1])
    return halves.swapaxes(1, 2).reshape(projection.shape)
