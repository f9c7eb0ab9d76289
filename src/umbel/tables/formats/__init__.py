"""The reader and writer of each file format. `umbel.core.formats` lists them."""
