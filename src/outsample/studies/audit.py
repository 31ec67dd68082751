"""Find look-ahead in the user's own code."""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from outsample.core.dataset import Dataset, Target
from outsample.core.errors import InputError, listing, require_count, unknown
from outsample.core.notes import Notice
from outsample.core.reading import Reading
from outsample.core.words import count
from outsample.engine.audit import Audited, find_leaks
from outsample.engine.audit_futures import Futures, Variant
from outsample.engine.audit_outputs import Output
from outsample.readers.copies import file_writer, frame_copy
from outsample.readers.keys import comparable, entity_column, time_column, times_or_counts
from outsample.readers.layouts import role_of
from outsample.readers.tables import Table, about, read_table
from outsample.runs.study import READING_FLAGS, split_reading
from outsample.runs.summary import as_json
from outsample.studies.user_code import call, command_words, frame_for, run_command

_ROW_NUMBERS = ("column_1", "Unnamed: 0", "index", "level_0")
_LABEL_WORDS = ("y", "target", "label", "fwd", "forward", "future", "next")


@dataclass(frozen=True, repr=False)
class Audit:
    """`summary` is what `--json` prints."""

    summary: dict[str, Any]

    @property
    def leaks(self) -> list[dict[str, Any]]:
        return self.summary["leaks"]

    @property
    def clean(self) -> list[str]:
        return self.summary["clean"]

    def sentences(self) -> list[str]:
        """What there is to say after the headline."""
        clean, random = self.clean, self.summary["random"]
        return [
            *(leak["text"] for leak in self.leaks),
            *([f"Clean: {listing(clean, 30)}."] if clean else []),
            *([unseeded(random)] if random else []),
            *(notice["text"] for notice in self.summary["notices"]),
        ]

    def __repr__(self) -> str:
        return "\n- ".join([self.summary["headline"], *self.sentences()])


def unseeded(columns: Sequence[str]) -> str:
    return (
        f"Not cleared, because they differ between two runs on the same data: {listing(columns)}. Only a gross leak "
        "shows through such randomness. Seed it, and audit again."
    )


def summary_of(audited: Audited) -> dict[str, Any]:
    tested = count(len(audited.leaks) + len(audited.clean) + len(audited.random), "column")
    found = f"Look-ahead in {len(audited.leaks)} of" if audited.leaks else "No look-ahead found in"
    return as_json(
        {
            "format": 1,
            "headline": f"{found} {tested}, in {audited.runs} runs of the code.",
            **asdict(audited),
            "leaks": [asdict(leak) | {"text": str(leak)} for leak in audited.leaks],
        }
    )


class OutputReader:
    """Reads what the code made: a table keyed by the data's `time` and, unless it has a row per time, `entity`."""

    def __init__(self, clock: pl.Series, time: str, entity: str | None, reading: Reading, skip: Sequence[str]) -> None:
        self.clock, self.time, self.entity, self.skip = clock, time, entity, skip
        self.reading = Reading(date_order=reading.date_order)
        self._types: dict[str, pl.DataType] = {}
        self._same_clock = clock

    def __call__(self, made: Any) -> Output:
        if isinstance(made, str) or not (isinstance(made, Path) or hasattr(made, "shape")):
            raise InputError(f"The function returned {type(made).__name__}. It must return a pandas or Polars frame.")
        try:
            table = read_table(made, self.reading)
        except InputError as error:
            raise InputError(f"The code's output cannot be read: {str(error).partition(': ')[2]}") from error
        table = replace(table, source=replace(table.source, name="The code's output"))
        names = table.frame.columns
        time = self.time if self.time in names else time_column(table, f"Keep {self.time!r} among its columns")
        times, clock = comparable(table, time, self.clock, whole_days=True)
        self._same_clock = self._same_clock if self._types else clock
        entity = self.entity if self.entity in names else entity_column(table) if times.is_duplicated().any() else None
        keys = table.frame.select(time=times, entity=pl.col(entity).cast(pl.String) if entity else pl.lit(""))
        keys = keys.cast(self._types or {}, strict=False)  # type: ignore[arg-type]
        ignored = {time, entity, table.clock(time), *self.skip, *(c.name for c in table.frame if _counts_rows(c))}
        values = table.frame.select(pl.nth(at) for at, name in enumerate(names) if name not in ignored)
        keyed = keys["time"].is_not_null() & keys["entity"].is_not_null()
        if not self._types:
            self._check(keys.filter(keyed), values)
        step = clock.search_sorted(times.filter(keyed), side="right").to_numpy().astype(np.int64) - 1
        return Output(keys.filter(keyed), values.filter(keyed) if values.width else values, step)

    def matched(self, output: Output, keys: pl.DataFrame, notices: list[Notice]) -> pl.DataFrame:
        """The output's values for each of the data's `keys`; blank where it has no such row."""
        on = ["time", "entity"] if (output.keys["entity"] != "").any() and self.entity else ["time"]
        if on == ["time"] and output.keys["time"].is_duplicated().any():
            raise InputError("The code's output has several rows for one time, and the data has one series. Keep one.")
        times = self._same_clock.gather(self.clock.search_sorted(keys["time"]))
        ours = keys.select(time=times, entity=pl.col("entity").cast(pl.String))
        rows = ours.join(output.keys.with_row_index("row"), on=on, how="left", maintain_order="left")["row"]
        if unmatched := output.keys.height - rows.drop_nulls().n_unique():
            text = f"{count(unmatched, 'row')} of the function's output left out: the data has no such time and entity."
            notices.append(Notice("unmatched", text, unmatched))
        return output.values.select(pl.all().gather(rows))

    def _check(self, keys: pl.DataFrame, values: pl.DataFrame) -> None:
        if keys.is_empty() or not values.width:
            raise InputError("The code's output needs times, and at least one other column besides the entity.")
        if (repeated := keys.is_duplicated()).any():
            fix = f"Keep {self.entity!r} among its columns" if self.entity else "Name the column for it with --entity"
            raise InputError(
                f"The code's output has several rows for the time {keys.filter(repeated)['time'][0]}, and nothing "
                f"tells them apart. It needs one row per time and entity. {fix}."
            )
        self._types = dict(keys.schema)


def _counts_rows(column: pl.Series) -> bool:
    return column.name in _ROW_NUMBERS and column.dtype.is_integer()


def changeable(frame: pl.DataFrame, keys: Sequence[str | None]) -> pl.DataFrame:
    """Without the keys, and the columns that only spell out the time or count the rows."""

    def is_fixed(column: pl.Series) -> bool:
        if column.dtype.is_float():
            return False
        epochs = column.dtype.is_integer() and (column >= 1e9).all() and "time" in column.name.lower()
        return epochs or role_of(column.name) in ("time", "clock") or _counts_rows(column)

    return frame.drop(column.name for column in frame if column.name in keys or is_fixed(column))


def audit(
    data: Any,
    function: Callable[[Any], Any] | None = None,
    *,
    command: str | Sequence[str] | None = None,
    targets: Sequence[str] = (),
    horizon: int = 1,
    timeout: float = 300,
    seed: int = 0,
    **flags: str | None,
) -> Audit:
    """Run code on the data, and again with everything after several cut-offs changed, to see what looks ahead.

    `function` takes a frame like `data` (for a path, a Polars frame) and returns one keyed by time, and entity in a
    panel. A `command` reads the file {data} and writes such a table to {out}, within `timeout` seconds a run.
    `targets` are columns of the data that become known only `horizon` rows after their own, such as a forward
    return. `flags` are the fields of `Reading`.
    """
    if (function is None) == (command is None) or not (function is None or callable(function)):
        raise InputError('Give the code to audit: either a function, or --command "python mine.py {data} {out}".')
    reading, others = split_reading(flags)
    for name in others:
        raise unknown("audit setting", name, ["command", "targets", "horizon", "timeout", "seed", *READING_FLAGS])
    require_count("--horizon", horizon)
    require_count("--seed", seed, least=0)
    if not 0 < timeout < 1e6:
        raise InputError(f"--timeout is {timeout}. Give the seconds that one run may take.")
    words = None if command is None else command_words(command)
    table = read_table(data, reading)
    time, entity = time_column(table, "Name one with --time"), entity_column(table)
    labels = [table.column(name) for name in ([targets] if isinstance(targets, str) else targets)]
    futures = _futures(table, time, entity, labels, horizon, seed)
    read = OutputReader(futures.clock, time, entity, reading, skip=labels)
    run = (
        _function_runner(function, data, table, read)
        if function
        else _command_runner(words, data, table, read, timeout)
    )
    audited = find_leaks(futures, run)
    unnamed = [name for name in futures.frame.columns if name.lower().split("_")[0] in _LABEL_WORDS and not labels]
    if unnamed:
        text = f"Taken to be known at their own row's time: {listing(unnamed)}. Name a label with --target."
        audited.notices.append(Notice("labels", text))
    return Audit(summary_of(audited))


def _futures(table: Table, time: str, entity: str | None, labels: list[str], horizon: int, seed: int) -> Futures:
    times = times_or_counts(table, time)
    entities = table.frame[entity] if entity else pl.repeat("", len(times), eager=True)
    frame = changeable(table.frame, [time, entity, table.clock(time)]).with_columns(map(table.frame.get_column, labels))
    known = np.full(len(times), -1)
    if labels:
        keys = pl.DataFrame({"time": times, "entity": entities}).with_row_index("row").drop_nulls()
        with about(table.source.name):
            dataset = Dataset(keys, [], [Target("row", horizon)])
        known[dataset.frame["row"].to_numpy()] = dataset.known_steps("row")
    return Futures(frame, times, entities, dict.fromkeys(labels, known), seed)


def changed_frame(frame: pl.DataFrame, variant: Variant) -> pl.DataFrame:
    frame = frame.with_columns(variant.columns)
    return frame if variant.keep is None else frame.filter(variant.keep)


def _function_runner(function: Any, data: Any, table: Table, read: OutputReader) -> Callable[[Variant], Output]:
    def run(variant: Variant) -> Output:
        if isinstance(data, str | os.PathLike):
            return read(call(function, frame_for(function, changed_frame(table.frame, variant))))
        return read(call(function, frame_copy(data, table, variant.columns, variant.keep)))

    return run


def _command_runner(words: Any, data: Any, table: Table, read: OutputReader, seconds: float) -> Any:
    on_disk = isinstance(data, str | os.PathLike) and not str(data).lower().startswith("yahoo:")
    with about(table.source.name):
        write = file_writer(data, table) if on_disk else None

    def run(variant: Variant) -> Output:
        # A new folder each time, so that nothing which the code keeps beside its input or output is reused.
        with TemporaryDirectory(prefix="outsample-audit-", ignore_cleanup_errors=True) as folder:
            copy, out = Path(folder, "in", Path(data).name if on_disk else "data.csv"), Path(folder, "output.csv")
            copy.parent.mkdir()
            if write:
                write(copy, variant.columns, variant.keep)
            else:
                changed_frame(table.frame, variant).write_csv(copy)
            run_command(words, copy, out, seconds)
            return read(out)

    return run
