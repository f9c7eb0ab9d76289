"""Workflows as DMSL, an XML language for data-mining projects. docs/dmsl.md describes the file."""
