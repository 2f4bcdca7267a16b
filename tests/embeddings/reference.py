"""Writes what the Python libraries make of the sample call, for the Rust code to be compared with.

Usage: reference.py OUT_FOLDER MODEL..., with sentence-transformers names.
model2vec also saves the first as static tables.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from model2vec import StaticModel
from model2vec.model import quantize_model
from safetensors import safe_open
from tokenizers import Tokenizer

ROLES = ("user", "assistant")
ENGLISH = ["I don't know where the fibre socket is: behind the freezer?", "Zoë's order AB-1234 came to 42.50, twice!"]


def describe(model: str, tokenizer_file: str, embed: Callable[[str, list[int]], Any]) -> dict[str, Any]:
    sample = json.loads(Path("examples/water-damage.fr.json").read_bytes())
    texts = [
        message["content"] for message in sample["messages"] if message["role"] in ROLES and message["content"]
    ] + ENGLISH
    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    ids = [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]
    vectors = np.array([embed(*pair) for pair in zip(texts, ids, strict=True)], np.float64)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return {"model": model, "texts": texts, "ids": ids, "cosines": (vectors[:-1] * vectors[1:]).sum(1).tolist()}


def token_matrix(name: str) -> tuple[str, Any, Any]:
    """The tokenizer's file, the centred rows, and the weight of each by its token's rarity."""
    tokenizer_file = hf_hub_download(name, "tokenizer.json")
    rows = safe_open(hf_hub_download(name, "model.safetensors"), "np").get_tensor("embeddings.word_embeddings.weight")
    rows -= rows.mean(0, dtype=np.float64)
    vocab = json.loads(Path(tokenizer_file).read_bytes())["model"]["vocab"]
    zipf = 1 / np.arange(2, len(vocab) + 2)
    probabilities = np.exp([score for _, score in vocab]) if isinstance(vocab, list) else zipf / zipf.sum()
    return tokenizer_file, rows[: len(vocab)], 1e-4 / (1e-4 + probabilities)


def by_name(name: str) -> dict[str, Any]:
    tokenizer_file, rows, weights = token_matrix(name)
    return describe(name, tokenizer_file, lambda _, ids: weights[ids] @ rows[ids])


def static(name: str, folder: Path, dtype: str) -> dict[str, Any]:
    tokenizer_file, rows, weights = token_matrix(name)
    table = quantize_model(StaticModel(rows, Tokenizer.from_file(tokenizer_file), weights=weights), quantize_to=dtype)
    table.save_pretrained(folder)
    return describe(str(folder), str(folder / "tokenizer.json"), lambda text, _: table.encode(text, max_length=None))


if __name__ == "__main__":
    out, names = Path(sys.argv[1]), sys.argv[2:]
    references = [*map(by_name, names), *(static(names[0], out / dtype, dtype) for dtype in ("float16", "int8"))]
    (out / "references.json").write_text(json.dumps(references))
