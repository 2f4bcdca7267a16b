#!/usr/bin/env python3
"""Distil a sentence-transformers model of the BERT family into a static table in the model2vec format.

    pip install numpy safetensors huggingface_hub
    scripts/distil-embeddings.py sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 my-table

Each token is embedded alone. The vectors are centred, reduced by PCA and weighted by the token's rarity.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Floats = NDArray[np.float32]
Json = dict[str, Any]

LATIN_WORD = "(▁|##)?[A-Za-zÀÂÇÉÈÊÎÔàâæçéèêëîïôœùûü]+"
BATCH = 256
# A token of this probability gets half the weight of a rare one.
HALF_WEIGHT_PROBABILITY = 1e-4


class Bert:
    """The encoder's forward pass, for sequences without padding."""

    def __init__(self, weights: dict[str, Floats], config: Json) -> None:
        self.weights = {name.removeprefix("bert."): each.astype(np.float32) for name, each in weights.items()}
        self.config = config

    def linear(self, name: str, x: Floats) -> Floats:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def norm(self, name: str, x: Floats) -> Floats:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.config["layer_norm_eps"])
        scaled: Floats = x * self.weights[f"{name}.LayerNorm.weight"]
        return scaled + self.weights[f"{name}.LayerNorm.bias"]

    def attend(self, name: str, x: Floats, length: int) -> Floats:
        shape = (len(x) // length, length, self.config["num_attention_heads"], -1)
        q, k, v = (self.linear(f"{name}.{part}", x).reshape(shape).swapaxes(1, 2) for part in ("query", "key", "value"))
        scores = q @ k.swapaxes(2, 3) / q.shape[-1] ** 0.5
        scores = np.exp(scores - scores.max(-1, keepdims=True))
        mixed: Floats = scores / scores.sum(-1, keepdims=True) @ v
        return mixed.swapaxes(1, 2).reshape(x.shape)

    def embed(self, ids: NDArray[np.int64]) -> Floats:
        """The mean of the last layer, for each row of ids."""
        count, length = ids.shape
        words, places, types = (
            self.weights[f"embeddings.{n}_embeddings.weight"] for n in ("word", "position", "token_type")
        )
        x = self.norm("embeddings", words[ids] + places[:length] + types[0]).reshape(count * length, -1)
        for layer in (f"encoder.layer.{n}" for n in range(self.config["num_hidden_layers"])):
            attended = self.attend(f"{layer}.attention.self", x, length)
            x = self.norm(f"{layer}.attention.output", x + self.linear(f"{layer}.attention.output.dense", attended))
            wide = self.linear(f"{layer}.intermediate.dense", x)
            gelu = 0.5 * wide * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide)))
            x = self.norm(f"{layer}.output", x + self.linear(f"{layer}.output.dense", gelu))
        pooled: Floats = x.reshape(count, length, -1).mean(1)
        return pooled


def vocabulary(tokenizer: Json) -> tuple[list[str], Floats]:
    """The tokens by id, and their probabilities: a Unigram model's own, or else by Zipf's law."""
    entries = tokenizer["model"]["vocab"]
    if isinstance(entries, list):
        return [token for token, _ in entries], np.exp(np.array([score for _, score in entries], np.float32))
    zipf = 1 / np.arange(2, len(entries) + 2, dtype=np.float32)
    return sorted(entries, key=entries.get), zipf / zipf.sum()


def embed_alone(bert: Bert, tokenizer: Json, ids: list[int]) -> Floats:
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    first, last = (special[name] for name in (("<s>", "</s>") if "<s>" in special else ("[CLS]", "[SEP]")))
    batches = []
    for start in range(0, len(ids), BATCH):
        batches.append(bert.embed(np.array([[first, each, last] for each in ids[start : start + BATCH]])))
        if len(batches) % 40 == 0:
            print(f"{start + BATCH} of {len(ids)} tokens", file=sys.stderr)
    return np.concatenate(batches)


def reduce(vectors: Floats, dimensions: int) -> Floats:
    centred = vectors - vectors.mean(0)
    _, axes = np.linalg.eigh(centred.T @ centred)
    reduced: Floats = centred @ axes[:, ::-1][:, :dimensions]
    return reduced


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a name on the hub, or a folder")
    parser.add_argument("out", type=Path, help="the folder to write")
    parser.add_argument("--dimensions", type=int, default=256)
    parser.add_argument(
        "--tokens", default=LATIN_WORD, metavar="REGEX", help="those to keep (default: French and English letters)"
    )
    args = parser.parse_args()

    def file(name: str) -> Path:
        return Path(args.model, name) if Path(args.model).is_dir() else Path(hf_hub_download(args.model, name))

    config, tokenizer = (json.loads(file(name).read_bytes()) for name in ("config.json", "tokenizer.json"))
    if config.get("model_type") != "bert":
        sys.exit(f"{args.model} is not a BERT model: distil it with the model2vec package")
    tokens, probabilities = vocabulary(tokenizer)
    kept = [index for index, token in enumerate(tokens) if re.fullmatch(args.tokens, token)]
    if not kept:
        sys.exit("--tokens matches no token")
    rows = reduce(embed_alone(Bert(load_file(file("model.safetensors")), config), tokenizer, kept), args.dimensions)

    # The tokens left out have no weight, so the row that they map to does not matter.
    mapping, weights = np.zeros(len(tokens), np.int32), np.zeros(len(tokens), np.float32)
    mapping[kept] = np.arange(len(kept))
    weights[kept] = HALF_WEIGHT_PROBABILITY / (HALF_WEIGHT_PROBABILITY + probabilities[kept])
    args.out.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(file("tokenizer.json"), args.out / "tokenizer.json")
    (args.out / "config.json").write_text(json.dumps({"model_type": "model2vec", "normalize": True}))
    tensors = {"embeddings": np.ascontiguousarray(rows, np.float16), "mapping": mapping, "weights": weights}
    save_file(tensors, args.out / "model.safetensors")


if __name__ == "__main__":
    main()
