"""Containers around given bytes, written by the standard library where it can."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from functools import partial

import zstandard


def zip_of(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return file.getvalue()


def tar_of(members, format=tarfile.PAX_FORMAT, **options):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=format, **options) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def _ar_member(name, data):
    return b"%-16b%-32b%-10d`\n%b" % (name.encode(), b"0", len(data), data) + b"\n" * (
        len(data) % 2
    )


def ar_of(members):
    """GNU style, with a symbol table and every name in the table of long names."""
    names, body = "", b""
    for name, data in members.items():
        body += _ar_member(f"/{len(names)}", data)
        names += f"{name}/\n"
    return b"!<arch>\n" + _ar_member("/", bytes(4)) + _ar_member("//", names.encode()) + body


def bsd_ar_of(members):
    entries = (
        _ar_member(f"#1/{len(name)}", name.encode() + data) for name, data in members.items()
    )
    return b"!<arch>\n" + b"".join(entries)


ARCHIVES = {
    "zip": zip_of,
    "stored zip": partial(zip_of, method=zipfile.ZIP_STORED),
    "bzip2 zip": partial(zip_of, method=zipfile.ZIP_BZIP2),
    "tar": tar_of,
    "gnu tar": partial(tar_of, format=tarfile.GNU_FORMAT),
    "git's tar": partial(tar_of, pax_headers={"comment": "abc"}),
    "ar": ar_of,
    "bsd ar": bsd_ar_of,
}
CODECS = {
    "gzip": partial(gzip.compress, mtime=0),
    "xz": lzma.compress,
    "zstd": zstandard.compress,
    "bzip2": bz2.compress,
}


def extract(path, folder):
    with tarfile.open(path) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in Python 3.11.4
        archive.extractall(folder)
