"""A data folder of each format version, and the test that opens them."""
