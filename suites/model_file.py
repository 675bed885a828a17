"""A GGUF file in memory, for tests that damage or change one."""

import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCALAR_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
STRING, ARRAY = 8, 9
# Weights and bytes in a block, by the id of the type: F32, F16, Q8_0, BF16, Q1_0 and PTQ1_0.
BLOCKS = {0: (1, 4), 1: (1, 2), 8: (32, 34), 30: (1, 2), 41: (128, 18), 143: (128, 28)}
ALIGNMENT = 32


@dataclass
class Tensor:
    start: int
    row_bytes: int
    rows: int

    def span(self, first_row: int = 0, rows: int | None = None) -> slice:
        end_row = self.rows if rows is None else first_row + rows
        return slice(self.start + first_row * self.row_bytes, self.start + end_row * self.row_bytes)


class ModelFile:
    def __init__(self, path: Path) -> None:
        self.data = bytearray(path.read_bytes())
        self.values: dict[str, tuple[int, int]] = {}  # The type and the offset of each key's value.
        self.tensors: dict[str, Tensor] = {}
        self._at = 8
        num_tensors, num_values = self._read("Q"), self._read("Q")
        for _ in range(num_values):
            key, kind = self._read_string(), self._read("I")
            self.values[key] = (kind, self._at)
            self._skip(kind)
        for _ in range(num_tensors):
            name = self._read_string()
            shape = [self._read("Q") for _ in range(self._read("I"))]
            weights, size = BLOCKS[self._read("I")]
            self.tensors[name] = Tensor(self._read("Q"), shape[0] // weights * size, shape[1] if shape[1:] else 1)
        self.data_start = -(-self._at // ALIGNMENT) * ALIGNMENT
        for tensor in self.tensors.values():
            tensor.start += self.data_start

    def _read(self, form: str) -> Any:
        (value,) = struct.unpack_from("<" + form, self.data, self._at)
        self._at += struct.calcsize(form)
        return value

    def _read_string(self) -> str:
        length = self._read("Q")
        self._at += length
        return self.data[self._at - length : self._at].decode()

    def _skip(self, kind: int) -> None:
        if kind == ARRAY:
            element, count = self._read("I"), self._read("Q")
            for _ in range(count):
                self._skip(element)
        elif kind == STRING:
            self._read_string()
        else:
            self._read(SCALAR_FORMATS[kind])

    def set_value(self, key: str, value: float) -> None:
        kind, offset = self.values[key]
        struct.pack_into("<" + SCALAR_FORMATS[kind], self.data, offset, value)

    def replace_text(self, old: str, new: str) -> None:
        """The new text is padded with spaces, so that nothing in the file moves."""
        start = self.data.index(old.encode())
        assert len(new.encode()) <= len(old.encode())
        self.write(start, new.encode().ljust(len(old.encode())))

    def write(self, start: int, content: bytes) -> None:
        self.data[start : start + len(content)] = content

    def zero(self, part: slice) -> None:
        self.data[part] = bytes(len(self.data[part]))

    def save(self, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.data)
        return path
