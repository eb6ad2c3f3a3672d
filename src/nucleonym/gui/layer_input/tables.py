"""The centres, ids, names, pins and features that a Points or Labels layer holds."""

import numpy as np
import pandas as pd
from napari.layers import Labels, Points

from nucleonym.errors import InputError
from nucleonym.gui.layer_input.origin import TIMES_KEY
from nucleonym.nuclei import Nuclei

TABLE_KEY = "nucleonym table"
"""The key of the `Nuclei` in the metadata of a layer that was read from a table."""

_OWN_COLUMNS = ("id", "index", "name", "pinned")


def nuclei_of(layer: Points) -> Nuclei:
    """Return a Points layer's centres as nuclei, with whatever its features say of them."""
    points = np.array(layer.data, float)
    if not len(points):
        raise InputError("This Points layer is empty.")
    if layer.ndim < 3:
        raise InputError("These points are 2D. Centres need z, y and x.")
    if np.ptp(points[:, :-3], axis=0).any():
        raise InputError("These points span several times and channels. Keep those of one stack.")
    return _nuclei(layer.features, layer.metadata.get(TABLE_KEY), "id", points[:, -3:])


def point_times(layer: Points) -> np.ndarray:
    """Return the (n,) time of each point: its table's, or else its coordinate before z, y, x."""
    places = np.array(layer.data, float)[:, -4] if layer.ndim > 3 else np.zeros(len(layer.data))
    times = layer.metadata.get(TIMES_KEY)
    return places if times is None else times.take(np.rint(places).astype(int), mode="clip")


def nuclei_among(points: np.ndarray, features: pd.DataFrame) -> Nuclei:
    """Return the nuclei of some rows of a Points layer's data and features."""
    return _nuclei(features.reset_index(drop=True), None, "id", points[:, -3:])


def table_of(layer: Labels) -> Nuclei | None:
    """Return the ids, names and pins in a Labels layer's features.

    The masks themselves give the centres.
    """
    if "index" not in layer.features or layer.features.empty:
        return None
    return _nuclei(layer.features, layer.metadata.get(TABLE_KEY), "index", None)


def _nuclei(
    features: pd.DataFrame, table: Nuclei | None, id_column: str, centres: np.ndarray | None
) -> Nuclei:
    features = features.rename(columns=_title)
    blank = pd.Series(index=features.index, dtype=object)
    ids = features.get(id_column, blank)
    ids = ids if ids.dtype.kind in "iu" else pd.Series(np.arange(1, len(ids) + 1))
    # napari gives a point that the user adds the features of another one, or else the defaults.
    added = (ids.duplicated() | (ids < 0)).to_numpy()
    names = features.get("name", blank).astype("string").fillna("").str.strip()
    pinned = features.get("pinned", blank).eq(True).to_numpy() & ("name" in features)
    nuclei = Nuclei.at(
        np.zeros((len(ids), 3)) if centres is None else centres,
        ids=np.where(added, max(ids.max(), 0) + added.cumsum(), ids),
        names=np.where(added & pinned, "", names.to_numpy(object)),
        pinned=pinned & ~added,
        features={title: features[title] for title in features if title not in _OWN_COLUMNS},
    )
    if table is None:
        return nuclei
    rows = np.where(added, -1, pd.Index(table.ids).get_indexer(nuclei.ids))
    read = table.extended(Nuclei.at([[0, 0, 0]])).take(rows)  # so that row -1 is blank
    centres = read.centres if centres is None else centres
    edits = {column: getattr(nuclei, column) for column in ("ids", "names", "pinned")}
    return read.replace(centres=centres, **edits)


def _title(column: object) -> str:
    plain = str(column).strip().lower()
    return plain if plain in _OWN_COLUMNS else str(column)
