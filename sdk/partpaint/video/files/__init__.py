"""Video files, through PyAV. `pipeline` joins `reading`, `masks`, `planes` and `writing`."""
