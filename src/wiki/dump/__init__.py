"""Reading dumps and other encyclopedias into shards of clean pages."""
