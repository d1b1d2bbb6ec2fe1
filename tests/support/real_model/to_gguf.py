"""Converts SmolLM2's bf16 safetensors to a Q8_0 GGUF file, using only `gguf` and numpy."""

import json

import gguf
import numpy as np

Q8 = gguf.GGMLQuantizationType.Q8_0


def convert(name, files, target):
    """Write the model to `target`. `files` maps the names of the model's files to their paths."""
    config, tokenizer, tokenizer_config = (
        json.loads(files[f"{stem}.json"].read_bytes()) for stem in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    _add_architecture(writer, config)
    _add_tokenizer(writer, config, tokenizer)
    writer.add_chat_template(tokenizer_config["chat_template"])
    _add_weights(writer, config, files["model.safetensors"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_architecture(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def _add_tokenizer(writer, config, tokenizer):
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer, config, file):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for key, tensor in _read_tensors(file):
        if count := heads.get(key.split(".")[-2]):
            # llama.cpp rotates neighbouring rows of a head; the source pairs its two halves.
            tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        name = names.get_name(key, try_suffixes=(".weight",))
        if tensor.ndim == 2:
            writer.add_tensor(name, gguf.quants.quantize(tensor, Q8), raw_dtype=Q8)
        else:
            writer.add_tensor(name, tensor)


def _read_tensors(file):
    """Yield the name and the float32 values of each tensor in a safetensors file."""
    raw = np.memmap(file, np.uint8, "r")
    data_start = 8 + int.from_bytes(bytes(raw[:8]), "little")
    header = json.loads(bytes(raw[8:data_start]))
    header.pop("__metadata__", None)
    for key, entry in header.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{key} is {entry['dtype']}, and only BF16 can be converted")
        start, end = entry["data_offsets"]
        # A bf16 number is the upper half of a float32.
        halves = np.array(raw[data_start + start : data_start + end]).view(np.uint16)
        yield key, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
