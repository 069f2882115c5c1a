"""The words that the classifiers of remarks know, and the file that holds their weights.

A pretrained encoder gives each word a vector, so that a word that no wording has is weighed like
the words that are near it. The grader holds only the resulting weights.
"""

import json
import struct
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]
from huggingface_hub import hf_hub_download  # type: ignore[import-not-found, unused-ignore]
from regression import Floats

ENCODER = "Xenova/all-MiniLM-L6-v2"
DIMENSIONS = 128
BATCH = 256
# As in stance/lexicon.rs.
STEP = 1 / 12


def pieces() -> dict[str, int]:
    """The encoder's words and parts of words, with their ids."""
    text = Path(hf_hub_download(ENCODER, "tokenizer.json")).read_text(encoding="utf-8")
    return dict(json.loads(text)["model"]["vocab"])


def vocabulary() -> set[str]:
    """The whole English words that the encoder has."""
    return {piece for piece in pieces() if piece.isascii() and piece.isalpha()}


def spelled(word: str, known: dict[str, int]) -> list[int]:
    """WordPiece, for one word of small letters: the longest known piece, again and again."""
    ids, mark = [known["[CLS]"]], ""
    while word:
        end = next(end for end in range(len(word), 0, -1) if mark + word[:end] in known)
        ids.append(known[mark + word[:end]])
        word, mark = word[end:], "##"
    return [*ids, known["[SEP]"]]


@cache
def vectors(words: tuple[str, ...]) -> Floats:
    """A vector of length one for each word."""
    known = pieces()
    session = onnxruntime.InferenceSession(hf_hub_download(ENCODER, "onnx/model.onnx"))
    batches = []
    for start in range(0, len(words), BATCH):
        encoded = [spelled(word, known) for word in words[start : start + BATCH]]
        longest = max(map(len, encoded))
        ids = np.array([one + [0] * (longest - len(one)) for one in encoded])
        mask = np.sign(ids)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        pooled = (session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)
        batches.append(pooled / np.linalg.norm(pooled, axis=1, keepdims=True))
    full = np.concatenate(batches).astype(np.float64)
    full -= full.mean(axis=0)
    reduced = full @ np.linalg.eigh(full.T @ full)[1][:, -DIMENSIONS:]
    return np.asarray(reduced / np.linalg.norm(reduced, axis=1, keepdims=True))


def key(name: str) -> int:
    """FNV-1a, as in text/key.rs."""
    value = 0xCBF29CE484222325
    for byte in name.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def packed(rows: Iterable[tuple[str, Floats]]) -> bytes:
    """The records that stance/lexicon.rs reads."""
    steps = {
        key(name) % 2**32: np.round(row / STEP).clip(-127, 127).astype(int) for name, row in rows
    }
    return b"".join(struct.pack("<Ibbb", at, *steps[at]) for at in sorted(steps))
