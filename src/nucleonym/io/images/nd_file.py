"""MetaMorph's .nd file, which describes a set of TIFF or STK files beside it."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from nucleonym.errors import InputError
from nucleonym.io.text import read_text

_ENTRY = re.compile(r'^"(\w+)",[ \t]*"?(.*?)"?\s*$', re.MULTILINE)
_STACK_SUFFIXES = (".tif", ".tiff", ".stk")
_MOST_FILES = 100_000


class Wavelength(NamedTuple):
    """One channel of a set."""

    name: str
    is_stack: bool
    """Whether the wavelength was imaged at every slice, and not only at one."""


class NdFile:
    """What was acquired: a file for each wavelength, stage position and time point."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries = entries = dict(_ENTRY.findall(text := read_text(path)))
        if "NDInfoFile" not in entries or "EndFile" not in text:
            raise InputError(
                "It is not a whole MetaMorph .nd file. It may be damaged or cut short."
            )
        has_z = self._is_on("DoZSeries")
        self.wavelengths = [
            Wavelength(entries.get(f"WaveName{n}", ""), has_z and self._is_on(f"WaveDoZ{n}", True))
            for n in range(1, self._count("DoWave", "NWavelengths") + 1)
        ]
        stages = range(1, self._count("DoStage", "NStagePositions") + 1)
        self.positions = tuple(entries.get(f"Stage{n}", "") for n in stages)
        self.time_points = self._count("DoTimelapse", "NTimePoints")
        self.slices = self._count("DoZSeries", "NZSteps")
        self._beside = {
            _plain(file.stem): file
            for file in sorted(path.parent.iterdir())
            if file.suffix.lower() in _STACK_SUFFIXES and file.name.startswith(path.stem)
        }

    @property
    def z_step(self) -> float | None:
        """The distance between slices in µm, if it is stated."""
        with suppress(KeyError, ValueError):
            return abs(float(self._entries["ZStepSize"].replace(",", "."))) or None
        return None

    def stem(self, position: int) -> str:
        """Return what the names of a position's files have in common. Positions count from 0."""
        return self.path.stem + self._stage_tag(position)

    def stack(self, wavelength: int, position: int, time: int = 0) -> Path:
        """Return the file of one stack, or where it would be. All three count from 0."""
        number = f"_w{wavelength + 1}"
        tags = [number + self.wavelengths[wavelength].name, number]
        tags = tags if self._is_on("WaveInFileName", True) else tags[::-1]
        if len(self.wavelengths) == 1:
            tags = [*tags, ""] if self._is_on("DoWave") else [""]
        ending = self._stage_tag(position) + f"_t{time + 1}" * self._is_on("DoTimelapse")
        stems = [self.path.stem + tag + ending for tag in tags]
        absent = self.path.with_name(re.sub(r"[/\\]", "-", stems[0]) + ".TIF")
        return next(filter(None, (self._beside.get(_plain(stem)) for stem in stems)), absent)

    def files(self) -> list[Path]:
        """Return the files of the set that exist."""
        waves, positions = range(len(self.wavelengths)), range(len(self.positions))
        times = range(min(self.time_points, len(self._beside)))
        stacks = (self.stack(w, s, t) for t in times for s in positions for w in waves)
        return list(filter(Path.is_file, stacks))

    def _stage_tag(self, position: int) -> str:
        return f"_s{position + 1}" * self._is_on("DoStage")

    def _is_on(self, key: str, default: bool = False) -> bool:
        return self._entries[key].upper() == "TRUE" if key in self._entries else default

    def _count(self, switch: str, key: str) -> int:
        text = self._entries.get(key, "1") if self._is_on(switch) else "1"
        if not (text.isdecimal() and 0 < int(text) <= _MOST_FILES):
            raise InputError(f"Its {key} is {text}. It may be damaged.")
        return int(text)


def z_step_beside(stack: Path) -> float | None:
    """Return the z step in µm that the .nd file of a stack states, if the stack has such a file."""
    ends = [match.start() for match in re.finditer(r"_[wst]\d|$", stack.stem)]
    for path in (stack.with_name(stack.stem[:end] + ".nd") for end in ends):
        with suppress(InputError, OSError):
            steps = _z_steps(path, (path.stat().st_mtime_ns, path.parent.stat().st_mtime_ns))
            if stack in steps:
                return steps[stack]
    return None


@lru_cache(maxsize=4)  # each of the thousands of stacks of a recording asks for this
def _z_steps(path: Path, changed_at: tuple[int, int]) -> dict[Path, float | None]:
    described = NdFile(path)
    return dict.fromkeys(described.files(), described.z_step)


def _plain(stem: str) -> str:
    """Return a name without case or punctuation, which MetaMorph alters in the names of files."""
    return re.sub(r"[\W_]", "", stem).casefold()
