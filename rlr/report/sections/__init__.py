"""The content of a report, one subject to a file. `rlr.report.layout` puts it in order."""
