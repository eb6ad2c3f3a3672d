"""Finding the channel that a user means. In a table of centres, columns stand for channels."""

from collections.abc import Sequence

import numpy as np

from nucleonym.nuclei import Nuclei


def find_channel(wanted: str, titles: Sequence[str]) -> str | None:
    """Return the title that is `wanted`, in any letter case, or that has this number from 0."""
    known = {str(number): title for number, title in enumerate(titles)}
    known |= {title.casefold(): title for title in titles}
    return wanted if wanted in titles else known.get(wanted.strip().casefold())


def number_columns(nuclei: Nuclei) -> dict[str, np.ndarray]:
    """Return the features that hold any numbers."""
    return {
        title: values
        for title, values in nuclei.features.items()
        if values.dtype != object and np.isfinite(values).any()
    }


def bright_calls(values: np.ndarray) -> np.ndarray:
    """Return 1 for a column's values above Otsu's threshold, 0 for the rest, and NaN for blanks."""
    from skimage.filters import threshold_otsu  # slow to import

    known = np.isfinite(values)
    return np.where(known, values > threshold_otsu(values[known]), np.nan)
