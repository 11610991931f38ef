"""Many targets: sheets, shards, workers and result folders."""
