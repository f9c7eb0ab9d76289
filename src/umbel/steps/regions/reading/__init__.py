"""Reads the places, their map and their neighbours."""
