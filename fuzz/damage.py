"""Sound text, and ways to damage files as a fuzzer's input says."""

import io
import json
import shutil
from pathlib import Path

TEXTS = [f"Mill {n} grinds grain, été 中文.\nIt's the {n}th mill's turn. " * 2 for n in range(9)]
ROWS = [{"text": text, "n": n, "a": {"b": "x"}} for n, text in enumerate(TEXTS)]
ODD_VALUES = [None, True, -1, 0, 1, 2**31, 2**64, 0.5, float("nan"), "", "a", "\0", "\ud800", " "]
ODD_VALUES += [[], {}, [[]], [0], ["a", "b"], ["", ""], {"type": "BPE"}, "../x", "(", "a" * 3000]


class Choices:
    def __init__(self, data):
        self._data = io.BytesIO(data)

    def take(self, size):
        return self._data.read(size)

    def below(self, limit):
        return int.from_bytes(self.take(1 + (limit > 256) + (limit > 65536)), "little") % limit

    def among(self, items):
        return list(items)[self.below(len(items))]

    def damage(self, data):
        data = bytearray(data)
        for _ in range(1 + self.below(4)):
            at, kind = self.below(len(data) + 1), self.below(4)
            if kind == 0:
                data[at : at + self.below(4)] = self.take(self.below(12))
            elif kind == 1:
                new = self.among([b"\xff" * 4, b"\0" * 4, b"\xff\xff\xff\x7f", self.take(1)])
                data[at : at + len(new)] = new
            elif kind == 2:
                data[at:at] = data[self.below(len(data) + 1) :][: self.below(64)] * self.below(9)
            else:
                del data[at : at + self.among([1, 8, len(data)])]
        return bytes(data)

    def damage_value(self, value):
        if not isinstance(value, dict | list) or not value or not self.below(12):
            return self.among(ODD_VALUES)
        key = self.among(value if isinstance(value, dict) else range(len(value)))
        kind = self.below(12)
        if kind == 0:
            del value[key]
        elif kind == 1:
            other = self.among(value.values() if isinstance(value, dict) else value)
            value[key] = json.loads(json.dumps(other))
        else:
            value[key] = self.damage_value(value[key])
        return value

    def damage_file(self, path):
        data = path.read_bytes()
        if path.suffix == ".json" and self.below(4):
            path.write_text(json.dumps(self.damage_value(json.loads(data))))
        else:
            path.write_bytes(self.damage(data))


def fresh_copy(source):
    shutil.rmtree("damaged", ignore_errors=True)
    return Path(shutil.copytree(source, "damaged"))
