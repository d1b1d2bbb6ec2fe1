"""The default embedder: a small ONNX model that runs on this machine."""

import asyncio
import threading
from collections.abc import Sequence
from pathlib import Path

from otto.core.errors import OttoError
from otto.search.embedding import Embedder

# The model's repository on Hugging Face, from which `FILES` are downloaded.
REPOSITORY = "Xenova/all-MiniLM-L6-v2"
NAME = f"{REPOSITORY}/int8"
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
LIBRARIES = ("numpy", "onnxruntime", "tokenizers")
# A longer text is cut to this many tokens before it is embedded.
MAX_TOKENS = 256
BATCH_SIZE = 32


def load_local(model: Path, vocabulary: Path) -> Embedder:
    """Load the model from its two files. This blocks, so call it in a thread."""
    import numpy as np
    import onnxruntime  # type: ignore[import-untyped, unused-ignore]
    from tokenizers import Tokenizer, Truncation

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Level 4 logs only fatal errors. Other messages would be written over the chat's screen.
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
        tokenizer = Tokenizer.from_file(str(vocabulary))
    except Exception as error:  # Neither library raises a more specific exception class.
        raise OttoError(
            f"The model in {model.parent} can't be loaded. Delete it to fetch it again."
        ) from error
    tokenizer.padding = None
    tokenizer.truncation = Truncation(MAX_TOKENS)
    encode = tokenizer.compile().encode

    def vector(text: str) -> Sequence[float]:
        # Texts are embedded one at a time. The int8 model scales its numbers for each run, so in a batch a
        # text's vector would depend on the other texts.
        ids = np.array([encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        values: list[float] = session.run(None, inputs)[0][0].mean(axis=0).tolist()
        return values

    async def embed(texts: Sequence[str], is_query: bool, session: str) -> Sequence[Sequence[float]]:
        abandoned = threading.Event()
        try:
            return await asyncio.to_thread(lambda: [vector(text) for text in texts if not abandoned.is_set()])
        finally:
            abandoned.set()

    return Embedder(NAME, BATCH_SIZE, embed)
