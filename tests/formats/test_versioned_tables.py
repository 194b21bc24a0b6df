"""Delta and Iceberg tables, as their own libraries write them."""

import json
import shutil
import struct
import sys
import uuid
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record

from niceness import InputError
from niceness.formats.source import Source
from tests.samples import P, Y, nn_error, refusal

TABLE = pa.table({"v": P.tolist(), "label": Y, "n": range(6)})
TWO_VECTORS = TABLE.append_column("new", [(-P).tolist()])
LOG = Path("t/_delta_log")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def rows_of(data):
    return sorted(Source(data).vectors().tolist())


def first_action(kind):
    actions = map(json.loads, (LOG / f"{0:020}.json").read_text().splitlines())
    return next(action[kind] for action in actions if kind in action)


def commit(*actions):
    """Write version 1 as Spark would, where `deltalake` has no call for the change."""
    (LOG / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))


@pytest.mark.parametrize("checkpoint", [False, True])
def test_delta_gives_the_live_rows(run, checkpoint):
    table = TABLE.set_column(1, "label", [["a' 1:"] * 3 + ["b"] * 3])
    for mode in ("error", "overwrite"):
        write_deltalake("t", table, mode=mode, partition_by="label")
    if checkpoint:
        DeltaTable("t").create_checkpoint()
        (LOG / f"{0:020}.json").unlink()
    assert rows_of("t") == P.tolist()
    partitions = [rows_of(str(folder)) for folder in sorted(Path("t").glob("label=*"))]
    assert partitions == [P[:3].tolist(), P[3:].tolist()]
    DeltaTable("t").delete("n = 5")
    assert rows_of("t") == P[:5].tolist()
    assert nn_error(run, "t", "--labels", "label") == 0


def test_delta_follows_a_column_that_took_a_dropped_ones_name():
    write_deltalake("t", TWO_VECTORS, configuration={"delta.columnMapping.mode": "name"})
    metadata = first_action("metaData")
    _, *others, new = json.loads(metadata["schemaString"])["fields"]
    schema = {"type": "struct", "fields": [*others, new | {"name": "v"}]}
    commit({"metaData": metadata | {"schemaString": json.dumps(schema)}})
    assert rows_of("t") == rows_of("t:v") == sorted((-P).tolist())


def test_delta_applies_a_deletion_vector():
    write_deltalake("t", TABLE, configuration={"delta.enableDeletionVectors": "true"})
    # Delta's magic number, then a Roaring bitmap of row 5.
    bitmap = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 5)
    size, checksum = struct.pack(">I", len(bitmap)), struct.pack(">I", zlib.crc32(bitmap))
    Path(f"t/deletion_vector_{uuid.UUID(int=0)}.bin").write_bytes(b"\1" + size + bitmap + checksum)
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "cardinality": 1}
    added = first_action("add")
    commit(
        {"remove": {"path": added["path"], "dataChange": True}},
        {"add": added | {"deletionVector": vector | {"sizeInBytes": len(bitmap)}}},
    )
    assert rows_of("t") == P[:5].tolist()


def test_delta_gives_all_rows_or_none_when_files_are_missing():
    for row in range(6):
        write_deltalake("t", TABLE.slice(row, 1), mode="append")
    assert len({Source("t").vectors().tobytes() for _ in range(5)}) == 1
    DeltaTable("t").create_checkpoint()
    (whole,) = LOG.glob("*.checkpoint.parquet")
    pq.write_table(pq.read_table(whole)[:4], whole.with_suffix(f".{1:010}.{2:010}.parquet"))
    whole.unlink()
    (LOG / "_last_checkpoint").unlink()
    assert rows_of("t") == P.tolist()
    for lost in (next(Path("t").glob("*.parquet")), LOG / f"{3:020}.json"):
        lost.rename("aside")
        with pytest.raises(InputError, match="cannot read t as a Delta table"):
            Source("t")
        Path("aside").rename(lost)


def test_a_tables_files_are_never_taken_for_plain_parts(run):
    write_deltalake("lake/t", TABLE)
    Path("lake/t/inner").mkdir()
    Path("hudi/.hoodie").mkdir(parents=True)
    for data, message in (("lake", "table lake/t"), ("lake/t/inner", "inside"), ("hudi", "Hudi")):
        assert message in refusal(run, "audit", data, "--reduce", "int8")


@pytest.fixture
def iceberg(tmp_path):
    catalog = SqlCatalog("c", uri="sqlite:///:memory:", warehouse=tmp_path.as_uri())
    catalog.create_namespace("db")
    table = catalog.create_table("db.t", TWO_VECTORS.schema, (tmp_path / "t").as_uri())
    table.append(TWO_VECTORS)
    return table


def test_iceberg_gives_the_live_rows_and_columns(run, iceberg):
    iceberg.overwrite(TWO_VECTORS)
    assert rows_of("t:v") == rows_of("t/data:v") == P.tolist()
    iceberg.delete("n = 5")
    iceberg.update_schema().delete_column("v").commit()
    iceberg.update_schema().rename_column("new", "v").commit()
    assert rows_of("t") == rows_of("t:v") == sorted((-P[:5]).tolist())
    assert nn_error(run, "t", "--labels", "label") == 0


def test_a_copy_of_an_iceberg_table_is_read_from_the_copy(iceberg):
    shutil.move("t", "a copy #1")
    assert rows_of("a copy #1:v") == P.tolist()


def add_deletes(table, content, rows):
    """Commit a file of deletes as Spark or Flink would."""
    pq.write_table(rows, path := Path("t/data/deletes.parquet").resolve())
    file = DataFile.from_args(
        content=content,
        file_path=path.as_uri(),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=len(rows),
        file_size_in_bytes=path.stat().st_size,
    )
    with table.transaction() as change, change.update_snapshot().fast_append() as append:
        append.append_data_file(file)


def test_iceberg_applies_deletes_by_position_and_refuses_those_by_value(iceberg):
    (task,) = iceberg.scan().plan_files()
    positions = pa.table({"file_path": [task.file.file_path], "pos": [5]})
    add_deletes(iceberg, DataFileContent.POSITION_DELETES, positions)
    assert rows_of("t:v") == P[:5].tolist()
    shutil.copytree("t", "copy")
    assert rows_of("copy:v") == P[:5].tolist()
    add_deletes(iceberg, DataFileContent.EQUALITY_DELETES, pa.table({"n": [0]}))
    with pytest.raises(InputError, match=r"as an Iceberg table.*equality deletes"):
        Source("t")


@pytest.mark.parametrize("is_recreated", [False, True])
def test_iceberg_does_not_guess_between_metadata_files(iceberg, is_recreated):
    current = max(Path("t/metadata").glob("*.metadata.json"))
    if is_recreated:
        iceberg.catalog.drop_table("db.t")
        iceberg.catalog.create_table("db.t", TABLE.schema, iceberg.location())
    else:
        shutil.copy(current, current.with_name("00001-failed.metadata.json"))
    with pytest.raises(InputError, match="only the catalog"):
        Source("t")
    assert np.array_equal(Source(f"{current}:v").vectors(), P)


@pytest.mark.parametrize(("module", "extra"), [("deltalake", "delta"), ("pyiceberg", "iceberg")])
def test_a_missing_library_names_its_extra(monkeypatch, iceberg, module, extra):
    write_deltalake("delta", TABLE)
    Path("t").rename("iceberg")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"niceness\[{extra}\]"):
        Source(extra)
