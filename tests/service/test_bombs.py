"""Input that is small to send and huge to hold must be refused within a cap on memory."""

import io
import json
import resource
import socket
import subprocess
import zipfile

import openpyxl
import psutil
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.servers import command, refused
from tests.support import decide

CAP = 2**30  # The process, and each of its children, may have this many bytes of data.


def workbook(path, parts):
    """Write a real workbook, with each of the given parts replaced by its joined chunks."""
    book, plain = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["text", "label"])
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in dict.fromkeys([*old.namelist(), *parts]):
            with new.open(name, "w") as part:
                part.writelines(parts.get(name) or [old.read(name)])


def sheet(*rows):
    return {
        "xl/worksheets/sheet1.xml": [b"<worksheet><sheetData>", *rows, b"</sheetData></worksheet>"]
    }


def spaces(path):
    workbook(path, sheet(*[b" " * 2**20] * 260))


def a_false_size(path):
    workbook(path, sheet(*[b" " * 2**20] * 20))
    with zipfile.ZipFile(path) as archive:
        size = archive.getinfo("xl/worksheets/sheet1.xml").file_size
    path.write_bytes(path.read_bytes().replace(size.to_bytes(4, "little"), b"\x10\0\0\0"))


def a_far_cell(path):
    cell = b'<row><c r="%s"><v>1</v></c></row>'
    workbook(path, sheet(cell % b"A1", cell % b"XFD1048576"))


def a_wide_row_and_a_long_column(path):
    cell = b"<c><v>1</v></c>"
    workbook(path, sheet(b"<row>%s</row>" % (cell * 16_000), b"<row>%s</row>" % cell * 5000))


def a_shared_string(path):
    strings = {"xl/sharedStrings.xml": [b"<sst><si><t>", b"x" * 2**20, b"</t></si></sst>"]}
    workbook(path, sheet(b'<row><c t="s"><v>0</v></c></row>' * 100_000) | strings)


def a_dictionary(path):
    texts = pa.DictionaryArray.from_arrays([0] * 10_000, ["x" * 2**24])
    pyarrow.parquet.write_table(pa.table({"text": texts}), path, compression="zstd")


def empty_rows(path):
    pyarrow.parquet.write_table(pa.table({"text": pa.nulls(50_000_000)}), path)


def nested_json(path):
    path.write_text('{"text": ' + "[" * 1_000_000)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (spaces, "over the limit of 256 MiB"),
        (a_false_size, "not a readable workbook"),
        (a_far_cell, "10,000,000 cells"),
        (a_wide_row_and_a_long_column, "memory"),
        (a_shared_string, "memory"),
        (a_dictionary, "MiB"),
        (empty_rows, "50,000,000 rows"),
        (nested_json, "nested too deeply"),
    ],
)
def test_a_file(tmp_path, make, cause):
    make(file := tmp_path / "bomb")
    capped = ["bash", "-c", f'ulimit -d {CAP >> 10}; exec "$@"', "-"]
    importing = command("import", file, "--dry-run")
    refused(subprocess.run(capped + importing, capture_output=True, text=True, timeout=60), cause)


def filled(start, item, end):
    return start + b",".join([item] * (4_000_000 // (len(item) + 1))) + end


def test_requests(launch):
    service = launch("serve", TACTFUL_DEVICE="cpu").ready()
    decide(service.http, ["The first comment takes the buffers that all others use."])
    held = psutil.Process(service.process.pid).memory_info().data
    resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (held + CAP // 8,) * 2)
    keys = json.dumps(dict.fromkeys(map(str, range(330_000)), 0)).encode()
    for path, body in [
        ("/decide", b"[" * 4_000_000),
        ("/decide", b'{"a":' * 800_000),
        ("/decide", keys),
        ("/decide", keys[: keys.index(b', "19990"')] + b"}"),
        ("/decide", filled(b'{"text": [', b"[[[[]]]]", b"]}")),
        ("/decide/batch", filled(b'{"comments": [', b"{}", b"]}")),
        ("/keys", filled(b'{"name": "a", "scopes": [', b"0", b"]}")),
        ("/v1/moderations", filled(b'{"input": [', b"0", b"]}")),
        ("/v1alpha1/comments:analyze", b'{"requestedAttributes": %s}' % keys),
        ("/decide", iter([b" " * 2**20] * 400)),
    ]:
        assert service.http.post(path, content=body).status_code in (400, 413, 422), path
    with socket.create_connection(("127.0.0.1", service.http.base_url.port), 60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: ".ljust(2**16, b"x"))
        assert connection.recv(1000).startswith(b"HTTP/1.1 431")
    assert len(decide(service.http, ["Still here?"])) == 1
