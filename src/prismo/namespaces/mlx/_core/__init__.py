"""The array, its views, the engine and conversion. Other packages use the modules with no `_`."""
