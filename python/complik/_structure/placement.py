"""Where each row of the data sits in a layout."""

from dataclasses import dataclass

import numpy as np

from complik._common import Array, Floats
from complik._data.columns import Column
from complik._structure.layouts import Layout, cell_count


@dataclass(frozen=True)
class Placement:
    """A layout, and the cell of each row if the rows are not simply the cells in C order."""

    layout: Layout
    description: str
    #: -1 for a row whose position is missing.
    cell_of_row: Array | None = None
    #: What the weights were divided by, to make the typical one 1.
    weight: float = 1.0

    def to_cells(self, column: Column) -> Column:
        """Lay a variable out. Cells with no row are hidden."""
        shape = self.layout.shape
        if self.cell_of_row is None or column.values.ndim == 0:
            return column.reshaped(shape)
        # Rows with no position land in a spare last cell.
        values = np.zeros(cell_count(self.layout) + 1, column.values.dtype)
        mask = np.ones(len(values), bool)
        values[self.cell_of_row] = column.values.ravel()
        mask[self.cell_of_row] = False if column.mask is None else column.mask.ravel()
        return column._replace(values=values[:-1].reshape(shape), mask=mask[:-1].reshape(shape))

    def to_rows(self, values: Floats) -> Floats:
        """Read the cells' values back in row order."""
        if self.cell_of_row is None:
            return values.ravel()
        return np.append(values, np.nan)[self.cell_of_row]

    @property
    def unplaced(self) -> int:
        """The number of rows with no position."""
        return 0 if self.cell_of_row is None else int((self.cell_of_row < 0).sum())
