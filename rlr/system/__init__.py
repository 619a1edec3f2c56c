"""Files, paths and imports on the machine that rlr runs on."""
