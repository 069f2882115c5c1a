"""Writes the Bloom filter of English words that `text/language.rs` reads."""

from lexicon import key, vocabulary
from regression import FITTED

BYTES = 32749
PROBES = 4


def main() -> None:
    bits = bytearray(BYTES)
    for word in vocabulary():
        start, step = divmod(key(word), 2**32)
        for probe in range(PROBES):
            byte, bit = divmod((start + probe * (step | 1)) % (8 * BYTES), 8)
            bits[byte] |= 1 << bit
    (FITTED / "english.bin").write_bytes(bits)


if __name__ == "__main__":
    main()
