"""Tells from its first bytes what a file is, so that one that cannot be read is named."""

import gzip
import re
from pathlib import Path
from typing import NamedTuple

from schemas.errors import UserError

READABLE = "CSV, TSV, Excel, SPSS, Stata, SAS, Parquet or JSON Lines"
FIRST_BYTES = 2**16
_GZIP = b"\x1f\x8b"
_TEXT = rb"(?is)(\xef\xbb\xbf)?\s*"


class Format(NamedTuple):
    """`start` matches a file's first bytes. One with no `endings` is never read."""

    name: str
    start: bytes
    endings: tuple[str, ...] = ()


_FORMATS = (
    Format("a Word document", rb"(?s)PK\x03\x04.{,4000}word/(document|_rels/document)\.xml"),
    Format(
        "a workbook or a zip archive",
        rb"PK\x03\x04",
        (".xlsx", ".xlsm", ".xlsb", ".ods", ".xls", ".zip"),
    ),
    Format("an old or locked Office file", rb"\xd0\xcf\x11\xe0", (".xls", ".xlsx", ".xlsm")),
    Format("a Parquet file", rb"PAR1[\x00-\x1f]", (".parquet",)),
    Format("an SPSS file", rb"\$FL[23]", (".sav", ".zsav")),
    Format("a Stata file", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00", (".dta",)),
    Format("a SAS transport file", rb"HEADER RECORD\*{7}LIB", (".xpt", ".xport")),
    Format("a SAS data set", rb"\x00{12}\xc2\xea\x81\x60", (".sas7bdat",)),
    Format("JSON Lines or a JSON object", _TEXT + rb'\{\s*"', (".jsonl", ".ndjson")),
    Format("a JSON array", _TEXT + rb'\[\s*[\[{"]'),
    Format("a Weka ARFF file", _TEXT + rb"(%[^\r\n]*+\s*+)*+@relation\s"),
    Format("an HTML page", _TEXT + rb"<(!doctype html|html|table|head|meta)[\s>]"),
    Format("an XML document", _TEXT + rb"<\?xml"),
    Format("HL7 messages", rb"[MF][SH][HS]\|\^~"),
    Format("an R data file", rb"RD[XAB][23]\n|[XB]\n\x00\x00\x00[\x02\x03]"),
    Format("a MATLAB file", rb"MATLAB \d\.\d MAT-file"),
    Format("an HDF5 file", rb"\x89HDF"),
    Format("a NumPy array", rb"\x93NUMPY"),
    Format("a Python pickle", rb"\x80[\x02-\x05]"),
    Format("a Feather (Arrow) file", rb"ARROW1\x00|FEA1\x00"),
    Format("an SQLite database", rb"SQLite format 3"),
    Format("an Access database", rb"\x00\x01\x00\x00Standard (Jet|ACE)"),
    Format(
        "a dBase (DBF) file", rb"[\x03\x30\x83][\x00-\xff][\x01-\x0c][\x01-\x1f][\x00-\xff]{3}\x00"
    ),
    Format("a PDF document", rb"%PDF-"),
    Format("an image", rb"\x89PNG|\xff\xd8\xff"),
    Format("a bzip2 archive", rb"BZh\d1AY"),
    Format("an xz archive", rb"\xfd7zXZ"),
    Format("a Zstandard archive", rb"\x28\xb5\x2f\xfd"),
    Format("a 7-Zip archive", rb"7z\xbc\xaf"),
    Format("a RAR archive", rb"Rar!\x1a"),
    Format("a tar archive", rb"(?s).{257}ustar[ \x00]"),
)


def refuse_other_formats(path: Path) -> None:
    """Refuses a file whose content is of a known format that its ending would not open."""
    with path.open("rb") as file:
        start = file.read(FIRST_BYTES)
    if is_packed := start.startswith(_GZIP):
        with gzip.open(path) as packed:
            start = packed.read(FIRST_BYTES)
    found = next((each for each in _FORMATS if re.match(each.start, start)), None)
    if found and not found.endings:
        raise UserError(
            f"{path.name} is {found.name}, which corisk does not read: export it as CSV."
        )
    if found and is_packed:
        raise UserError(f"{path.name} is {found.name}, packed with gzip: unpack it first.")
    found = Format("packed with gzip", _GZIP, (".gz",)) if is_packed else found
    if found and path.suffix.lower() not in found.endings:
        raise UserError(
            f"{path.name} is {found.name}, which is not what its ending says: "
            f"give it the right ending, such as {found.endings[0]}, or export it as CSV."
        )
