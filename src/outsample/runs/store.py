"""`fits.sqlite`: finished fits, so that a killed run resumes and `predict` refits only what is new."""

import sqlite3
from collections.abc import Iterator, MutableMapping
from pathlib import Path

NAME = "fits.sqlite"


class FitStore(MutableMapping[str, bytes]):
    """Bytes by key. Each write is its own transaction, so a kill loses at most the fits in flight.

    A writable store holds the file's lock until it is closed or its process dies; that is what keeps a
    second process out of the run folder. Writes to a read-only store last only as long as the object.
    """

    def __init__(self, folder: Path, writable: bool) -> None:
        self.writable = writable
        self._used: set[str] = set()
        self._unsaved: dict[str, bytes] = {}
        address = f"{(folder / NAME).resolve().as_uri()}?mode={'rwc' if writable else 'ro'}"
        self._database = sqlite3.connect(address, uri=True, timeout=0, isolation_level=None)
        try:
            if writable:
                self._database.executescript(
                    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; BEGIN EXCLUSIVE;"
                    "CREATE TABLE IF NOT EXISTS fits (key TEXT PRIMARY KEY, value BLOB NOT NULL); COMMIT;"
                )
        except sqlite3.Error:
            self.close()
            raise

    def __getitem__(self, key: str) -> bytes:
        if key in self._unsaved:
            return self._unsaved[key]
        row = self._database.execute("SELECT value FROM fits WHERE key = ?", (key,)).fetchone()
        if row is None:
            raise KeyError(key)
        self._used.add(key)
        return row[0]

    def __setitem__(self, key: str, value: bytes) -> None:
        self._used.add(key)
        if self.writable:
            self._database.execute("INSERT OR REPLACE INTO fits VALUES (?, ?)", (key, value))
        else:
            self._unsaved[key] = value

    def __delitem__(self, key: str) -> None:
        self._database.execute("DELETE FROM fits WHERE key = ?", (key,))

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._database.execute("SELECT key FROM fits").fetchall())

    def __len__(self) -> int:
        return self._database.execute("SELECT count(*) FROM fits").fetchone()[0]

    def drop_unused(self) -> None:
        """Forget the fits of earlier data, settings or code."""
        for key in set(self) - self._used:
            del self[key]

    def close(self) -> None:
        self._database.close()
