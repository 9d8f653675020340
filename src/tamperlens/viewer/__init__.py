"""Shows an analysis in a browser: the viewer and its HTTP API, the report, and the gallery of a scan."""
