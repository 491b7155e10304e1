"""Tables, formulas, arrays and rasters, checked and turned into columns."""
