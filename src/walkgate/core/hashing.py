"""Hashes that are the same in every process and release."""

import hashlib


def checksum(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()


def lot(name: str) -> float:
    """A draw from 0 up to 1 that depends on `name` alone."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()) / 2**64
