"""Internal: what a report says. `registry` lists the topics, and `report` puts them together."""
