"""Making secrets, and hashing secrets and passwords for storage."""

import hashlib
import secrets

from pwdlib import PasswordHash

passwords = PasswordHash.recommended()


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """Hashes a secret from `new_secret`. Its 256 random bits cannot be guessed, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
