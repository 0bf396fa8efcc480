"""Lists as Parquet files."""

import pyarrow as pa
import pyarrow.parquet as pq

from rescoring.errors import InputError
from rescoring.formats.candidates import Candidates
from rescoring.formats.sheet import Sheet
from rescoring.runtime.threads import thread_count
from rescoring.settings import Reading


def read_parquet(path: str, data: bytes, given: Reading, fallback: Reading) -> Candidates:
    """Read the candidates in `data`, the bytes of the file at `path`."""
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=thread_count() > 1)
        table.validate(full=True)
        sheet = Sheet.of_arrow(path, table)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = str(error).partition("\n")[0][:100]
        raise InputError(f"{path}: not a whole Parquet file ({reason}); write it again") from None
    return sheet.candidates(given, fallback)
