"""The stage positions of a MetaMorph set, each as the files of its wavelengths."""

from pathlib import Path

from nucleonym.errors import InputError
from nucleonym.io.images.nd_file import NdFile
from nucleonym.io.joining.file_set import FileSet
from nucleonym.specimen import Part


def stage_positions(path: Path) -> list[FileSet]:
    """Return the files of each position of an .nd file; none for other files, or if unreadable."""
    if path.suffix.lower() != ".nd":
        return []
    try:
        described = NdFile(path)
    except (InputError, OSError):
        return []
    waves = sorted(enumerate(described.wavelengths), key=lambda wave: not wave[1].is_stack)
    if described.time_points > 1 or not waves[0][1].is_stack:
        return []
    sets = []
    for position in range(len(described.positions)):
        files = ((described.stack(number, position), wave) for number, wave in waves)
        parts = tuple(
            Part(file, wave.name) for file, wave in files if wave.is_stack or file.exists()
        )
        sets.append(FileSet(parts[0].path, parts * (len(parts) > 1), described.stem(position)))
    return sets
