"""Shows an analysis in a browser: the viewer and its HTTP API, the review desk, reports and galleries."""
